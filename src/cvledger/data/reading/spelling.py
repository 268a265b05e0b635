"""Words that differ only in how they were typed."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# The letters of the scripts that put no spaces between words, as the inside of a regex's [].
UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u0edc-\u0edf"  # Thai, Lao
    "\u0f40-\u0fbc\u1000-\u103f\u1050-\u108f\u1780-\u17d3"  # Tibetan, Burmese, Khmer
    "\u1950-\u19c9\u1a20-\u1a7f\u1b00-\u1b4c\ua980-\ua9c0"  # Tai, Balinese, Javanese
    "\u3005-\u3007\u3041-\u309a\u30a1-\u30fa\u30fc-\u312f\uff66-\uff9f"  # kana, Bopomofo
    "\u3400-\u4dbf\u4e00-\ua48c\uf900-\ufaff\U00020000-\U000323af"  # Chinese, Yi
)
_SHORT = 64
_MOST_LEVELS = 1_000
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_TYPED = _NARROW | {0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"', 0x200B: "", 0xFEFF: ""}


def matches(words: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(words, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def is_short(words: pa.Array) -> np.ndarray:
    """Mark what may be a number, a date or a category, and is no running text."""
    return pc.less(pc.binary_length(words), _SHORT).to_numpy(zero_copy_only=False)


def regular(words: pa.Array) -> pa.Array:
    """Give one form to what looks the same: accents, wide letters, quotes, spaces around a word."""
    special = pc.invert(pc.string_is_ascii(words))
    if pc.any(special).as_py():
        forms = [
            unicodedata.normalize("NFC", word).replace("\xa0", " ")
            for word in words.filter(special).to_pylist()
        ]
        forms = [word.translate(_TYPED) if len(word) < _SHORT else word for word in forms]
        words = pc.replace_with_mask(words, special, pa.array(forms, words.type))
    return pc.utf8_trim_whitespace(words)


def loose(word: str) -> str:
    """Return a short word without its letter case and a closing full stop."""
    return word if len(word) >= _SHORT else word.lower().rstrip(".") or word


def usual_spellings(values: pd.Series) -> list[str]:
    """Return the commonest spelling of each category, or none if letter case has a meaning.

    It has one in genotypes: `Aa` beside `aa`, or `AaBb` beside `aabb`.
    """
    counts = values.value_counts()
    if len(counts) > _MOST_LEVELS:
        return []
    forms: dict[str, list[str]] = {}
    for word in counts.sort_index().sort_values(ascending=False, kind="stable").index:
        forms.setdefault(loose(word), []).append(word)
    for key, alike in forms.items():
        if len(alike) > 1 and (len(set(key)) == 1 < len(key) or not all(map(_ordinary, alike))):
            return []
    return sorted(alike[0] for alike in forms.values())


def _ordinary(text: str) -> bool:
    return all(word.isupper() or word[1:] == word[1:].lower() for word in text.split())


def respell(values: pd.Series, usual: Sequence[str]) -> tuple[pd.Series, dict[str, str]]:
    """Return the values in their usual spellings, and the words that this changes."""
    known = {loose(word): word for word in usual}
    words = values.dropna().unique().tolist() if known else []
    changes = {word: to for word in sorted(words) if (to := known.get(loose(word), word)) != word}
    if changes:
        values = values.mask(values.isin(changes), values.map(changes))
    return values, changes
