"""Values that must not be recorded, known by the name that they go under."""

import re
from collections.abc import Iterable, Mapping

SECRET_NAME = r"[\w-]*(?:api[_-]?key|[_-]key|token|secret|password)"

# Masking a placeholder such as "EMPTY" or "ollama" would only spoil the record.
_SHORTEST, SHORTEST_KEY = 16, 8


def secret_patterns(*named: Mapping[str, object], keys: Iterable[str] = ()) -> list[str]:
    """The longest first. `keys` are known to be secret, whatever their name."""
    items = (item for each in named for item in each.items())
    values = (str(value).strip() for name, value in items if re.fullmatch(SECRET_NAME, name, re.IGNORECASE))
    found = {value for value in values if len(value) >= _SHORTEST}
    found |= {key for key in map(str.strip, keys) if len(key) >= SHORTEST_KEY}
    return [re.escape(value) for value in sorted(found, key=len, reverse=True)]
