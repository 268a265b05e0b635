"""Settings that contradict each other or would do nothing, refused before any file is read."""

from cvledger.config.schema import CVConfig, DataConfig, SplitConfig
from cvledger.core.errors import UserError

_SPLIT_KEYS = {
    "stratify": ("stable", "random"),
    "cutoff": ("time",),
    "gap": ("time",),
    "column": ("column",),
}
_K_FOLD = ("kfold", "stratified_kfold", "group_kfold")
_CV_KEYS = {
    "n_splits": ("auto", *_K_FOLD, "repeated_kfold", "time_series"),
    "n_repeats": ("repeated_kfold",),
    "shuffle": (*_K_FOLD, "holdout"),
    "validation_size": ("holdout",),
    "p": ("leave_p_out",),
}


def split_method(config: SplitConfig, *, time: str | None, group: str | None) -> str:
    """Return the method that is asked for or follows from the keys, if it breaks none of them."""
    given = "column" if config.column is not None else None
    method = config.method or given or ("stable" if time is None else "time")
    if method == "time" and time is None:
        raise UserError("split.method is 'time', but data.time is not set. Name the time column.")
    if method == "column" and config.column is None:
        raise UserError("split.method is 'column', but split.column is not set. Name the column.")
    if time is not None and method in ("stable", "random"):
        raise UserError(
            f"split.method is '{method}', which would train on rows later than the test rows "
            f"(data.time is '{time}'). Set split.method to time, or remove data.time."
        )
    if group is not None and method == "random":
        raise UserError(
            f"split.method is 'random', which would put one '{group}' (data.group) on both "
            "sides. Set split.method to stable, or remove data.group."
        )
    _refuse_idle(config, "split", _SPLIT_KEYS, "split.method", method)
    return method


def check_folds(config: CVConfig, *, time: str | None, group: str | None) -> None:
    scheme = config.scheme
    if time is not None and scheme not in ("auto", "time_series", "holdout"):
        raise UserError(
            f"cv is '{scheme}', which would train on rows later than the validation rows "
            f"(data.time is '{time}'). Choose auto, time_series or holdout."
        )
    if time is not None and config.shuffle:
        raise UserError(f"cv.shuffle is true, but data.time ('{time}') orders the rows. Remove it.")
    if time is None and (scheme == "time_series" or config.gap is not None):
        setting = "cv is 'time_series'" if config.gap is None else f"cv.gap is '{config.gap}'"
        raise UserError(f"{setting}, but data.time is not set. Name the time column.")
    if group is None and scheme == "group_kfold":
        raise UserError("cv is 'group_kfold', but data.group is not set. Name the group column.")
    size = config.validation_size
    if size is not None and (size <= 0 or (size >= 1 and not isinstance(size, int))):
        raise UserError(
            f"cv.validation_size is {size}. Give a share between 0 and 1, or a number of rows."
        )
    _refuse_idle(config, "cv", _CV_KEYS, "cv", scheme)


def _refuse_idle(
    config: object, section: str, keys: dict[str, tuple[str, ...]], chooser: str, choice: str
) -> None:
    for key, users in keys.items():
        if (value := getattr(config, key)) is not None and choice not in users:
            raise UserError(
                f"{section}.{key} is {value!r}, which does nothing when {chooser} is '{choice}'. "
                f"Remove it, or choose {' or '.join(users)}."
            )


def check_settings(data: DataConfig, split: SplitConfig, cv: CVConfig) -> None:
    """Raise UserError for whatever can be refused without the data."""
    time = ", ".join(data.time) or None if isinstance(data.time, list) else data.time
    if data.test_path is not None:
        for key, value in split.model_dump(exclude_defaults=True).items():
            raise UserError(
                f"split.{key} is {value!r}, which does nothing when data.test_path gives the "
                "test rows. Remove one of them."
            )
    split_method(split, time=time, group=data.group)
    check_folds(cv, time=time, group=data.group)
    try:
        "".encode(data.encoding)
    except LookupError:
        raise UserError(
            f"data.encoding is '{data.encoding}', which is unknown. Try utf-8, cp1252 or utf-16."
        ) from None
    if both := [name for name in data.text if name in data.drop]:
        raise UserError(f"'{both[0]}' is in both data.text and data.drop. Remove it from one.")
    if split.test_size == 0 and any(v is not None for v in (split.cutoff, split.gap, split.column)):
        raise UserError(
            "split.test_size is 0, so split.cutoff, split.gap and split.column do nothing. "
            "Remove them, or ask for test rows."
        )
