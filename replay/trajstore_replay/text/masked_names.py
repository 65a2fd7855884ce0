"""Names that must stay different after masking."""

from trajstore_replay.text.secrets import MASK


class MaskedNames:
    """Gives the second of two names that are masked alike a "~2" before its mask."""

    def __init__(self) -> None:
        self._originals: dict[str, dict[str, int]] = {}

    def apart(self, original: str, masked: str) -> str:
        if original == masked:
            return masked
        originals = self._originals.setdefault(masked, {})
        number = originals.setdefault(original, len(originals) + 1)
        return masked if number == 1 else f"~{number}{MASK}".join(masked.split(MASK, 1))
