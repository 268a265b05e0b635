"""This run, set against the whole ledger."""

from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.files import read_json, write_json, write_text
from cvledger.ledger.assessment import assess
from cvledger.ledger.files import Files
from cvledger.ledger.mlflow.writing import publish
from cvledger.ledger.outcome import OUTCOME, Outcome
from cvledger.project.assessing import winner_of
from cvledger.project.workspace import address_of, enter_outputs, history_of, open_ledger
from cvledger.report.contents import Contents, gather
from cvledger.report.page import as_html
from cvledger.report.plots import plot_files
from cvledger.report.pull_request import as_markdown
from cvledger.report.summary import in_the_terminal


def run() -> None:
    config, split = Sections(layout.SETTINGS).config, read_json(layout.SPLIT)
    outcome = Outcome.model_validate(read_json(layout.LOOKS / OUTCOME))
    with open_ledger(address_of(config)) as store:
        enter_outputs(store, config)
        history = history_of(store, Files(layout.SEARCH))
        history.tidy()
        found = assess(history, winner_of(history, config), outcome, config.search.accepted_leaks)
        figures = found.figures()
        contents = gather(found, split, read_json(layout.STUDIES))
        _write(contents)
        publish(store, found.entry, figures, layout.REPORT, findings="\n".join(split["findings"]))
        write_json(layout.METRICS, figures)
    report = layout.REPORT.absolute().relative_to(layout.repository())
    notes = [*split["findings"], *contents.rising_edges]
    say("", *in_the_terminal(found, notes), f"Report: {report}")


def _write(contents: Contents) -> None:
    texts = {layout.PLOTS / name: text for name, text in plot_files(contents).items()}
    texts |= {layout.SUMMARY: as_markdown(contents), layout.REPORT: as_html(contents)}
    for path, text in texts.items():
        write_text(path, text)
