"""The pages of MLflow's UI that show searches and their candidates.

Its table loads 100 runs, so without a filter one search's candidates bury all other searches.
"""

import json

from cvledger.ledger.mlflow.runs import PREFIX, Entry
from cvledger.ledger.mlflow.store import Store

# Without the workflow's type, the UI opens on its pages for generative models.
_RUNS = "#/experiments/{}/runs{}?workflowType=machine_learning"
_NAME, _KIND = "attributes.`Run Name`", f"tags.`{PREFIX}kind`"


def searches_page(store: Store, experiment: str) -> str:
    """Return the part after the host of the address that sets the searches side by side."""
    figures = ("cv_best", "cv_corrected", "test", "gap", "pool_tries", "test_looks")
    widths = {f"metrics.`{name}`": 105 if name == "cv_corrected" else 85 for name in figures}
    widths |= {f"tags.`{PREFIX}verdict`": 130, "attributes.`User`": 130}
    wanted, order = f"{_KIND} = 'search'", "attributes.start_time"
    return "/" + _saved_view(store, store.experiment(experiment), "cvledger", wanted, order, widths)


def links_from(store: Store, search: Entry) -> str:
    """Return Markdown for a search's description, which leads to its candidates and its report."""
    widths = {
        f"metrics.`{name}`": 110 for name in ("cv_score", "cv_std", "train_score", "fit_time")
    }
    wanted = f"tags.`{PREFIX}search` = '{search.key}' and {_KIND} = 'candidate'"
    page = _saved_view(
        store, search.experiment_id, search.key, wanted, "metrics.`cv_score`", widths
    )
    report = _RUNS.format(search.experiment_id, f"/{search.run_id}/artifacts/report.html")
    return f"[All candidates]({page}) · [The report]({report})"


def _saved_view(
    store: Store, experiment_id: str, name: str, wanted: str, order: str, widths: dict[str, int]
) -> str:
    """Keep a table's filter and columns with the experiment, as the UI's Share button does."""
    view = {
        "searchFilter": wanted,
        "orderByKey": order,
        "orderByAsc": False,
        "selectedColumns": list(widths),
        "columnOrder": [_NAME, *widths],
        "columnWidths": {_NAME: 260, **widths},
    }
    tag = f"mlflow.sharedViewState.{name}"
    store.client.set_experiment_tag(experiment_id, tag, json.dumps(view))
    return f"{_RUNS.format(experiment_id, '')}&viewStateShareKey={name}"
