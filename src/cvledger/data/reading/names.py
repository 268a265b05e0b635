"""Column names, which match whatever their letter case and spacing."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import product

from cvledger.core.errors import UserError, suggest

_ID_WORDS = {"id", "uuid", "guid", "identifier"}
# `userid` and `hhid` are ids. The ordinary words that end in "id" have few endings.
_JOINED_ID = re.compile(r"(?!.+(?:[abckmouv]|[bdg]r|[aio]l|[aiu]p|[iu]g)id$|[abkm]id$).+id")
_NUMBERING = re.compile(
    r"no|nr|num|number|numero|nummer|code|ref|reference|serial|seq|idx|row|obs|record|case|sample"
    r"|subject|participant|respondent|patient|customer|user|account|invoice|ticket|phone|sno|slno"
)
_TIMES = re.compile(
    r"(?:year|month|week|day|date|time|quarter|period|season|hour|minute|second)s?"
    r"|timestamp|datetime|dayofyear|age|yr|wave"
)
_TRUTHS = {"true": ("yes", "on"), "false": ("no", "off")}
_INDEX = re.compile(r"unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_0|row\.?names|\.\.\.1")


def tidy(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(name)).replace("\ufeff", "").split())


def fold(name: object) -> str:
    return tidy(name).casefold()


def name_key(name: object) -> str:
    """Return the form in which names are compared: `Order date` is `order_date`."""
    return re.sub(r"[ _.-]+", "", fold(name)) or fold(name)


def in_order(names: Iterable[str]) -> list[str]:
    """Sort names so that neither their spelling nor the file's order matters."""
    return sorted(names, key=lambda name: (name_key(name), fold(name), name))


def as_typed(setting: str) -> list[str]:
    """Return what a person may have typed: YAML turns `yes` and `on` into true."""
    return [setting, *_TRUTHS.get(setting.lower(), ())]


def is_index_name(name: str) -> bool:
    """Say whether pandas or R give this name to the row labels that they export."""
    return bool(_INDEX.fullmatch(fold(name)))


def name_words(name: str) -> list[str]:
    """Split a name into its words, in lower case: `customerID` is `customer` and `id`."""
    return [word.lower() for word in re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name)]


def has_id_word(name: str) -> bool:
    """Say whether the name starts or ends with a word such as `id`."""
    words = name_words(name)
    return bool(_ID_WORDS & {*words[:1], *words[-1:]})


def is_id_name(name: str) -> bool:
    """Say whether the name may be an id's: `user_id`, and less surely `userid` or `user_key`."""
    words = name_words(name)
    joined = len(words) == 1 and bool(_JOINED_ID.fullmatch(words[0]))
    return has_id_word(name) or joined or words[-1:] == ["key"]


def is_numbering_name(name: str) -> bool:
    """Say whether the name ends as a numbering's may: `No`, `account_number`, `Ticket #`."""
    last = "".join(name_words(name)[-1:])
    return name.endswith(("#", "№", "编号", "序号", "番号")) or bool(_NUMBERING.fullmatch(last))


def is_time_name(name: str) -> bool:
    return fold(name) == "t" or any(map(_TIMES.fullmatch, name_words(name)))


class Names:
    """Finds the columns that settings name."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {tidy(name): name for name in names}
        self._alike: dict[tuple[object, str], list[str]] = {}
        for name, form in product(self._exact.values(), (tidy, fold, name_key)):
            self._alike.setdefault((form, form(name)), []).append(name)

    def get(self, name: str) -> str | None:
        for word, form in product(as_typed(name), (tidy, fold, name_key)):
            if len(alike := self._alike.get((form, form(word)), [])) == 1:
                return alike[0]
        return None

    def find(self, name: str, setting: str) -> str:
        if (found := self.get(name)) is None:
            raise UserError(
                f"{setting} is '{name}', but there is no such column. {self.hint(name)}"
            )
        return found

    def hint(self, name: str) -> str:
        return suggest(name, self._exact)


def listed(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names for a message."""
    quoted = [f"'{str(name)[:60]}'" for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
