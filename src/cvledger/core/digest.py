"""Short names for content, equal on every machine."""

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    """Return 16 hex digits for JSON values, bytes and numeric arrays. `1` and `1.0` differ."""
    state = hashlib.sha256()
    for part in parts:
        if hasattr(part, "tobytes"):
            content = part.tobytes()
        elif isinstance(part, bytes):
            content = part
        else:
            content = json.dumps(part, default=str).encode()
        state.update(len(content).to_bytes(8, "little"))
        state.update(content)
    return state.hexdigest()[:16]
