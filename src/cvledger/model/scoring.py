"""The metrics that the settings name. This module loads without scikit-learn."""

from cvledger.config.schema import SearchConfig
from cvledger.core.errors import UserError
from cvledger.metrics.metric import Metric, default_metric, get_metric


def metrics_of(search: SearchConfig, n_classes: int) -> list[Metric]:
    """Return the metric that ranks the candidates, and then those of search.also."""
    named = {search.metric or default_metric(n_classes): "search.metric"}
    named |= {name: "search.also" for name in search.also if name not in named}
    metrics = []
    for name, setting in named.items():
        try:
            metrics.append(get_metric(name, n_classes=n_classes, trusted=[name]))
        except UserError as error:
            raise UserError(f"{setting}: {error}") from None
    return metrics
