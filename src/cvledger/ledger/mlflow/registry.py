"""MLflow's model registry in the ledger's store, and the addresses of stored models."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from cvledger.core.errors import UserError, suggest
from cvledger.ledger.mlflow.runs import PREFIX, Entry, prefixed
from cvledger.ledger.mlflow.store import Store

_REGISTERED = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/]+)|/(?P<version>\d+|latest))/?")
_IN_RUN = re.compile(r"runs:/(?P<run>\w+)(/(?P<path>.*))?")


def check_names(name: str, alias: str | None) -> None:
    """Refuse what MLflow would refuse halfway, or an address could not hold."""
    if not re.fullmatch(r"\w([\w .-]{0,200}\w)?", name):
        raise UserError(f"NAME is '{name}'. Use letters and digits, with _ - . or spaces between.")
    if alias is not None and not re.fullmatch(r"(?i)(?!latest$|v\d+$)[\w-]{1,200}", alias, re.A):
        raise UserError(
            f"--alias is '{alias}'. Use letters, digits, _ and -, as in champion. MLflow keeps "
            "latest, v1, v2 and so on for itself."
        )


def register_version(
    store: Store, name: str, folder: Path, key: str, search: Entry, tags: dict[str, str], about: str
) -> tuple[int, bool]:
    """Give the model with this `key` one version under `name`, and bring its tags up to date.

    Return the version's number, and whether it is new.
    """
    client, tags = store.client, prefixed({**tags, "model": key})
    with store.lock("registry"):
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        same = client.search_model_versions(f"name = '{name}' and tags.`{PREFIX}model` = '{key}'")
        if not same:
            if search.deleted:
                raise UserError(
                    f"The model's search, run {search.run_id}, is deleted in MLflow, so it takes "
                    "no files. Restore the run, and register again."
                )
            # A copy that never changes: the run's own `release` is replaced by each refit.
            store.artifacts(search).log_artifacts(str(folder), path := f"registered/{key}")
            source = f"runs:/{search.run_id}/{path}"
            made = client.create_model_version(name, source, search.run_id, tags, description=about)
            return int(made.version), True
        version = client.get_model_version(name, same[0].version)
        for tag, value in tags.items():
            if version.tags.get(tag) != value:
                client.set_model_version_tag(name, version.version, tag, value)
        for tag in version.tags.keys() - tags.keys():
            if tag.startswith(PREFIX):
                client.delete_model_version_tag(name, version.version, tag)
        if version.description != about:
            client.update_model_version(name, version.version, about)
        return int(version.version), False


def set_alias(store: Store, name: str, alias: str, version: int) -> int | None:
    """Point the alias at a version. Return the version that had it before."""
    before = store.client.get_registered_model(name).aliases.get(alias)
    store.client.set_registered_model_alias(name, alias, str(version))
    return None if before is None else int(before)


def download_model(store: Store, address: str, into: Path) -> Path:
    """Fetch the model at a models:/ or runs:/ address, and return its folder."""
    registered = _REGISTERED.fullmatch(address)
    source = _version(store, **registered.groupdict()).source if registered else address
    if not (place := _IN_RUN.fullmatch(source)):
        raise UserError(
            f"{address} was not registered by cvledger. Download it, and give its folder."
            if registered
            else f"{address} is no model's address. Write models:/NAME@ALIAS, "
            "models:/NAME/VERSION or runs:/RUN_ID/model."
        )
    with _if_absent(f"The ledger at {store.address} has no run {place['run']}."):
        repository = store.artifacts(store.get(place["run"]))
    path = (place["path"] or "").strip("/") or "model"
    listed = [] if ".." in path else repository.list_artifacts(path)
    if f"{path}/MLmodel" not in {found.path for found in listed}:
        raise UserError(
            f"{address} holds no model. A search by the pipeline has its winner under `model`, "
            "and its release under `release`."
        )
    return Path(repository.download_artifacts(path, str(into)))


def read_stored_model(store: Store, search: Entry, name: Path, into: Path) -> bytes | None:
    """Return one file of the winner that was stored with a search, if it is there."""
    repository, path = store.artifacts(search), "model" / name
    listed = repository.list_artifacts(path.parent.as_posix())
    if path.as_posix() not in {found.path for found in listed}:
        return None
    return Path(repository.download_artifacts(path.as_posix(), str(into))).read_bytes()


def _version(store: Store, name: str, alias: str | None, version: str | None) -> ModelVersion:
    client = store.client
    absent = f"The registry at {store.address} has no model '{name}'."
    with _if_absent(f"{absent} Add it with `cvledger register`."):
        model = client.get_registered_model(name)
    if alias and alias not in model.aliases:
        hint = suggest(alias, model.aliases) if model.aliases else "Set it with `register --alias`."
        raise UserError(f"The model '{name}' has no alias '{alias}'. {hint}")
    latest = max((int(one.version) for one in model.latest_versions or ()), default=0)
    number = model.aliases[alias] if alias else latest if version == "latest" else version
    with _if_absent(f"The model '{name}' has no version {number}. Its latest is {latest}."):
        return client.get_model_version(name, str(number))


@contextmanager
def _if_absent(message: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        raise UserError(message) from None
