"""Where the ledger is. An address is safe to print: it shows no password."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from cvledger.core.errors import UserError

_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Address:
    uri: str
    login: str = field(default="", repr=False, compare=False)  # user:password, quoted for a URL
    experiment: str = field(default="", compare=False)  # the one that this project writes to
    syncs: bool = field(default=False, compare=False)  # with the DVC remote, if there is one

    @property
    def file(self) -> Path | None:
        """The SQLite file, or None for a server."""
        return Path(self.uri.removeprefix(_SQLITE)) if self.uri.startswith(_SQLITE) else None

    @property
    def for_mlflow(self) -> str:
        """The URI to connect to. It may hold a password, so it is never printed or stored."""
        if self.file:
            from sqlalchemy import URL

            # SQLAlchemy reads %20 in a path as a space, from version 2.1 on.
            return URL.create("sqlite", database=str(self.file)).render_as_string()
        return self.uri.replace("://", f"://{self.login}@", 1) if self.login else self.uri

    def __str__(self) -> str:
        return str(self.file or self.uri)

    def check_reachable(self) -> None:
        """Fail within seconds if the server is down. MLflow's own client waits for minutes."""
        if self.file:
            return
        import requests

        try:
            requests.get(f"{self.uri}/health", timeout=(3, 4), allow_redirects=False)
        except requests.exceptions.SSLError:
            pass  # It is up, and MLflow has its own settings for certificates.
        except requests.RequestException:
            raise UserError(
                f"The ledger's server at {self} does not answer. Start it, or correct "
                "tracking.uri or MLFLOW_TRACKING_URI. No other store is used in its place."
            ) from None


def ledger_address(setting: str | None, home: Path) -> Address:
    """Return the address in tracking.uri, else in MLFLOW_TRACKING_URI, else the project's file."""
    from_environment = os.environ.get("MLFLOW_TRACKING_URI")
    if setting and from_environment and without_secrets(from_environment) == setting.rstrip("/"):
        setting = None  # The same server, and the environment may hold its password.
    if setting:
        return parse_address(setting, home, "tracking.uri")
    return parse_address(from_environment or f"{_SQLITE}mlflow.db", home, "MLFLOW_TRACKING_URI")


def parse_address(uri: str, home: Path, setting: str) -> Address:
    """Check a URI, and set a user and password in it apart."""
    if uri.startswith(_SQLITE) and ":memory:" not in uri and "?" not in uri:
        return Address(f"{_SQLITE}{(home / uri.removeprefix(_SQLITE)).resolve()}")
    clean = without_secrets(uri)
    if not clean.startswith(("http://", "https://")):
        raise UserError(
            f"{setting} is {clean}. Give an MLflow server (http://HOST:PORT) or an SQLite file "
            "(sqlite:///PATH). Other databases go behind `mlflow server`, which also shares the "
            "stored predictions."
        )
    if "?" in uri.rpartition("@")[2]:
        raise UserError(
            f"{setting} has a query after {clean}. Remove it. Tokens go in MLFLOW_TRACKING_TOKEN."
        )
    user, _, password = uri.partition("://")[2].rpartition("@")[0].partition(":")
    login = ":".join(quote(unquote(part), safe="") for part in (user, password))
    return Address(clean, login if user or password else "")


def has_credentials() -> bool:
    return any(os.environ.get(f"MLFLOW_TRACKING_{name}") for name in ("PASSWORD", "TOKEN"))


def without_secrets(uri: str) -> str:
    """Return the URI without its user, password and query."""
    scheme, separator, rest = uri.partition("://")
    if not separator or uri.startswith(_SQLITE):
        return uri.partition("?")[0] if separator else uri.rpartition("@")[2]
    # Cut at the last @, since people leave / and # in passwords unescaped.
    parts = urlsplit(f"{scheme}://{rest.rpartition('@')[2]}")
    return f"{parts.scheme}://{parts.netloc}{parts.path}".rstrip("/")
