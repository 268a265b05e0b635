"""The Python objects that settings name with `_target_`."""

import re
from functools import partial
from typing import Any

from cvledger.config.documents import leaves
from cvledger.config.schema import Config
from cvledger.core.errors import UserError

_NAMING = ("_target_", "path")  # hydra.utils.get_method takes a `path`
_OPTIONAL = {name: name for name in ("lightgbm", "xgboost", "catboost")}
_OPTIONAL |= {"imblearn": "imbalanced-learn"}


def modules_named(settings: Any) -> list[str]:
    """Return the dotted names in settings that Hydra would import."""
    return [str(value) for address, value in leaves(settings) if address[-1] in _NAMING]


def scorer_modules(config: Config) -> list[str]:
    """Return the dotted names of the user's own scorers."""
    names = [config.search.metric, *config.search.also, config.decision.threshold]
    return [
        name for name in names if isinstance(name, str) and re.fullmatch(r"\D\w*\.[\w.]+", name)
    ]


def instantiate(spec: Any, setting: str, **arguments: Any) -> Any:
    """Build what `spec` describes. Values without a `_target_` come back as they are."""
    if not any(address[-1:] == ("_target_",) for address, _ in leaves(spec)):
        return spec
    from hydra.errors import InstantiationException
    from hydra.utils import instantiate as build

    try:
        if arguments:
            return build(spec, _convert_="all", _partial_=True)(**arguments)
        made = build(spec, _convert_="all")
    except (InstantiationException, TypeError, ValueError) as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, ModuleNotFoundError) and (package := _OPTIONAL.get(str(cause.name))):
            raise UserError(
                f"{setting} needs {package}, which is not installed. Run `pip install {package}`, "
                "or choose another family."
            ) from None
        target = f" ({spec['_target_']})" if "_target_" in spec else ""
        raise UserError(
            f"{setting}{target} cannot be built: {type(cause).__name__}: {cause}. "
            "Check its name and its parameters. Your own modules go in src/."
        ) from None
    return made.func if isinstance(made, partial) and not (made.args or made.keywords) else made
