"""The file under git in which people approve looks."""

from datetime import date
from pathlib import Path

import yaml
from pydantic import BaseModel, TypeAdapter, ValidationError

from cvledger.core.errors import UserError
from cvledger.core.files import write_text

HEADER = "# Looks at the test set, each approved with `cvledger test --reason TEXT`.\n"


class Approval(BaseModel):
    look: str  # the key of one fitted winner on one test set
    winner: str
    reason: str
    by: str
    date: date
    candidates: int | str = 1  # test.candidates when it was given
    tried: str = ""  # the try's key. An approval that has one was written after its look was taken


def read_approvals(path: Path) -> list[Approval]:
    try:
        return TypeAdapter(list[Approval]).validate_python(yaml.safe_load(path.read_bytes()) or [])
    except (yaml.YAMLError, ValidationError) as error:
        raise UserError(
            f"{path} cannot be read. Mend it, or restore it from git.\n{error}"
        ) from None


def add_approval(path: Path, approval: Approval) -> bool:
    """Return False if the file has approved this already."""
    given = [(old.look, old.candidates) for old in read_approvals(path)]
    if (approval.look, approval.candidates) in given:
        return False
    entry = approval.model_dump(exclude_defaults=True)
    before = path.read_text(encoding="utf-8").rstrip("\n")
    write_text(path, f"{before}\n{yaml.safe_dump([entry], sort_keys=False, allow_unicode=True)}")
    return True
