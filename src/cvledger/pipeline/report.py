"""This run, set against the whole ledger."""

from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.files import read_json, write_json, write_text
from cvledger.ledger.history import History
from cvledger.ledger.mlflow.writing import annotate, publish
from cvledger.ledger.outcome import OUTCOME, Outcome
from cvledger.ledger.records import Files
from cvledger.ledger.standing import assess
from cvledger.project.workspace import address_of, enter_outputs, open_ledger
from cvledger.report.contents import Contents, gather
from cvledger.report.page import as_html
from cvledger.report.plots import plot_files
from cvledger.report.pull_request import as_markdown
from cvledger.report.summary import in_the_terminal


def run() -> None:
    config = Sections(layout.SETTINGS).config
    files, split = Files(layout.SEARCH), read_json(layout.SPLIT)
    outcome = Outcome.model_validate(read_json(layout.LOOKS / OUTCOME))
    looks = {number: Files(layout.LOOKS / key) for number, key in outcome.looks.items()}
    with open_ledger(address_of(config)) as store:
        enter_outputs(store, config)
        history = History(store, files, tidy_up=True)
        standing = assess(history, looks.get(files.search.winner), outcome)
        figures = standing.figures()
        looks = {n: found for n, look in looks.items() if (found := history.untuned(look))}
        _write(gather(standing, looks, split, read_json(layout.STUDIES)))
        publish(store, history.entry, figures, layout.REPORT)
        annotate(store, history.entry, {}, findings="\n".join(split["findings"]))
        write_json(layout.METRICS, figures)
    report = layout.REPORT.absolute().relative_to(layout.repository())
    say("", *in_the_terminal(standing, split["findings"]), f"Report: {report}")


def _write(contents: Contents) -> None:
    texts = {layout.PLOTS / name: text for name, text in plot_files(contents).items()}
    texts |= {layout.SUMMARY: as_markdown(contents), layout.REPORT: as_html(contents)}
    for path, text in texts.items():
        write_text(path, text)
