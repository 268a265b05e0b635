"""A user's file to a typed table with row identities."""

from cvledger.config.sections import Sections
from cvledger.core import layout
from cvledger.core.console import say
from cvledger.core.files import replacing, write_json
from cvledger.data.prepare import prepare
from cvledger.data.table import write_table


def run() -> None:
    data = Sections(layout.SETTINGS).config.data
    layout.IDENTITIES.mkdir(parents=True, exist_ok=True)
    located = data.model_copy(update={"path": str(layout.data_file(data.path))})
    prepared = prepare(located, memory=layout.IDENTITIES)
    write_table(layout.TABLE, prepared.table)
    with replacing(layout.KEYS) as scratch:
        scratch.write_bytes(prepared.keys.to_bytes())
    write_json(layout.READING_NOTES, prepared.notes)
    say(*prepared.notes)
