"""The settings as commands see them. A fresh clone has params.yaml before any stage has run."""

from cvledger.config.check import check
from cvledger.config.documents import read_yaml
from cvledger.config.schema import Config
from cvledger.core import layout


def current_config() -> Config:
    return check(read_yaml(layout.PARAMS))
