"""Training rows and test rows, in separate files."""

from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.files import read_json, write_json
from cvledger.data.identity.keys import RowKeys
from cvledger.data.splitting.findings import find_leaks, find_warnings
from cvledger.data.splitting.split import split_table
from cvledger.data.table import read_table, write_table


def run() -> None:
    config = Sections(layout.SETTINGS).config
    keys = RowKeys.from_bytes(layout.KEYS.read_bytes())
    split = split_table(read_table(layout.TABLE), keys, config.split)
    write_table(layout.TRAIN, split.train)
    write_table(layout.TEST, split.test)
    findings = [leak.message for leak in find_leaks(split.train)] + find_warnings(split.train)
    write_json(
        layout.SPLIT,
        {
            "method": split.method,
            "train_rows": len(split.train),
            "test_rows": len(split.test),
            "kinds": split.train.schema.kinds,
            "notes": [*read_json(layout.READING_NOTES), *split.notes],
            "findings": findings,
        },
    )
    say(*split.notes, *findings)
