"""What makes two candidates the same one, whichever way their settings were written."""

import inspect
import re
from functools import cache, partial
from typing import Any

from cvledger.core.digest import digest

_WITHOUT_EFFECT = {"n_jobs", "verbose", "memory"}


class CandidateKeys:
    """Keys for the candidates of one pipeline.

    A value counts the same in `steps` as in the grid. Defaults are left out, so a key
    outlives a library's new parameters.
    """

    def __init__(self, base: Any, code: str) -> None:
        self._code = code
        self._settings, self._defaults = _flatten(base)

    def of(self, params: dict[str, Any]) -> str:
        settings, defaults = dict(self._settings), dict(self._defaults)
        for path, value in sorted(params.items()):
            if _is_estimator(value) or self._defaults.get(path) is _STEP:
                settings = {k: v for k, v in settings.items() if not k.startswith(f"{path}__")}
            if _is_estimator(value):
                inner, inner_defaults = _flatten(value, f"{path}__")
                settings |= inner
                defaults |= inner_defaults
            settings[path] = _text(value)
        chosen = sorted(
            (path, text)
            for path, text in settings.items()
            if text != defaults.get(path) and path.rpartition("__")[2] not in _WITHOUT_EFFECT
        )
        return digest(chosen, self._code)


_STEP = "a step has no default"


def _flatten(estimator: Any, prefix: str = "") -> tuple[dict[str, str], dict[str, str]]:
    """Return the text of each parameter's value and of its default, by path."""
    params = estimator.get_params(deep=True)
    settings, defaults = {}, {}
    for path, value in params.items():
        parent, _, name = path.rpartition("__")
        owner = params.get(parent) if parent else estimator
        settings[prefix + path] = _text(value)
        defaults[prefix + path] = _defaults(type(owner)).get(name, _STEP)  # type: ignore[arg-type]
    if "steps" in params:  # The steps are described under their own names; this keeps their order.
        settings[prefix + "steps"] = _text([name for name, _ in params["steps"]])
    return settings, defaults


@cache
def _defaults(kind: type) -> dict[str, str]:
    parameters = inspect.signature(kind.__init__).parameters  # type: ignore[misc]
    return {name: _text(parameter.default) for name, parameter in parameters.items()}


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _text(value: Any) -> str:
    if _is_estimator(value):
        return f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    if isinstance(value, partial):
        return _text([value.func, value.args, value.keywords])
    if isinstance(value, dict):
        return "{" + ",".join(sorted(_text(pair) for pair in value.items())) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_text, value)) + "]"
    if hasattr(value, "tolist") and not isinstance(value, type):
        return _text(value.tolist())
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
