"""A user's file to a typed table with row identities."""

from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.files import replacing, write_json
from cvledger.data.table import write_table
from cvledger.project.rows import read_rows


def run() -> None:
    prepared = read_rows(Sections(layout.SETTINGS).config.data)
    write_table(layout.TABLE, prepared.table)
    with replacing(layout.KEYS) as scratch:
        scratch.write_bytes(prepared.keys.to_bytes())
    write_json(layout.READING_NOTES, prepared.notes)
    say(*prepared.notes)
