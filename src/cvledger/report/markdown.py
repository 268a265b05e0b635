"""Markdown in which every text stays text."""

import re

from cvledger.core.console import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#]|^[-+=](?![\d.])|:(?=[^\s\d])|(?<=www)\.")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub finds mentions, addresses and issue numbers after it has removed the backslashes.
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)")
_WORD_JOINER = "\u2060"


def escaped(text: str) -> str:
    line = _REFERENCE.sub(rf"\g<0>{_WORD_JOINER}", printable(" ".join(text.split())))
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])
