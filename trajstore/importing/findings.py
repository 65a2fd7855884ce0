"""Warnings, gaps and other files found while reading a log."""

from msgspec import Struct

from trajstore.importing.file_states import FileState
from trajstore_replay.text.patterns import deferred
from trajstore_schemas.events import Call, Gap, TrialEvent

_CALL = deferred(
    r'(?i)"(?:tool_?(?:use|calls?|requests?|results?|name)\w*|function_?(?:call|response)\w*|tool|command|cmd'
    r'|exit_?code|call_?id|old_?(?:str|string|text))"\s*:\s*(?!null|\[\]|""|\s)|"(?:type|kind)"\s*:\s*"[\w.-]*(?:tool|_call)'
)
_USAGE = deferred(r'(?i)"(?:input|output|prompt|completion)_?token\w*"\s*:\s*[1-9]')
_QUOTED = deferred(r'"([^"\\]{6,200})"')


class Findings(Struct, omit_defaults=True):
    # Used as an ordered set, since a file may be read twice.
    warnings: dict[str, None] = {}
    unknown_records: dict[str, int] = {}
    # By reason: how many of the file's trials have that gap.
    gaps: dict[str, int] = {}
    # The other files of the same run.
    followed: list[str] = []
    # Every other file that was asked for, and every search: its folder, its pattern and what it found.
    consulted: dict[str, FileState] = {}
    searches: list[tuple[str, str, list[str]]] = []
    torn: bool = False
    # How far the latest read has come in its file, for the progress bar.
    offset: int = 0
    # Since the last trial: the lines that were read, and what was skipped, with why, though it looks like a call.
    lines: int = 0
    dropped: dict[str, str] = {}

    def drop(self, text: str, why: str) -> None:
        if _CALL.search(text):
            self.dropped[text] = why

    def take_gaps(self, events: list[TrialEvent]) -> list[Gap]:
        """For the trial just read. What names one of its calls is a repeat, or leaves that call unanswered."""
        dropped, lines, self.dropped, self.lines = self.dropped, self.lines, {}, 0
        if not dropped or lines == 1:
            # In a file of one trial a line, what was skipped was another trial.
            return []
        calls = {event.id for event in events if isinstance(event, Call)}
        reasons = {why: None for text, why in dropped.items() if calls.isdisjoint(_QUOTED.findall(text))}
        return [Gap(f"{why}, and it looks like a call or a result") for why in reasons]


def holds_usage(text: str) -> bool:
    return bool(_USAGE.search(text))
