"""Training rows and test rows, in separate files."""

from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.files import read_json, write_json
from cvledger.data.identity.keys import RowKeys
from cvledger.data.splitting.split import split_table
from cvledger.data.table import read_table, write_table
from cvledger.project.rows import describe_split


def run() -> None:
    config = Sections(layout.SETTINGS).config
    keys = RowKeys.from_bytes(layout.KEYS.read_bytes())
    split = split_table(read_table(layout.TABLE), keys, config.split)
    write_table(layout.TRAIN, split.train)
    write_table(layout.TEST, split.test)
    described = describe_split(split, read_json(layout.READING_NOTES))
    write_json(layout.SPLIT, described)
    say(*split.notes, *described["findings"])
