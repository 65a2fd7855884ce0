"""What a log shows of its files. Most commands only look, and those are read when a file that they name matters."""

from msgspec import Struct

from trajstore_replay.log.roles import name_of
from trajstore_replay.log.state import CallState
from trajstore_replay.revisions.files import Files
from trajstore_replay.revisions.path_states import PathStates
from trajstore_replay.revisions.places import Places
from trajstore_replay.revisions.versions import Version, original
from trajstore_replay.shell.commands import read_command
from trajstore_replay.shell.effects import View


class Seen(Struct):
    """A call that printed a version of a file, from line `first` on, or with line numbers if that is 0."""

    call: CallState
    first: int


class _Look(Struct, gc=False):
    call: CallState
    text: str
    cwd: str
    revision: str


class Sights:
    def __init__(self, files: Files, ledger: PathStates[Version | None], places: Places) -> None:
        self._files, self._ledger, self._places = files, ledger, places
        self._seen: dict[str, list[Seen]] = {}
        # By a version's key: the calls that printed its difference from the original.
        self.diffs: dict[str, list[CallState]] = {}
        self._unread: list[_Look] = []
        files.before_first_use = self._read_those_naming

    def add(self, version: Version, seen: Seen) -> None:
        self._seen.setdefault(version.key, []).append(seen)

    def put_off(self, call: CallState, text: str, cwd: str, revision: str) -> None:
        """A command that only looks."""
        if call.result is not None and call.result.status != "error":
            self._unread.append(_Look(call, text, cwd, revision))

    def of(self, path: str, version: Version) -> list[Seen]:
        self._read_those_naming(path)
        return sorted(self._seen.get(version.key, ()), key=lambda seen: seen.call.seq)

    def existing(self) -> set[str]:
        """Every file that is seen to have been there at the start."""
        self._read_those_naming("")
        return self._files.existing

    def _read_those_naming(self, path: str) -> None:
        name = name_of(path)
        if looks := [look for look in self._unread if name in look.text]:
            self._unread = [look for look in self._unread if name not in look.text]
            for look in looks:
                self._read(look)

    def _read(self, look: _Look) -> None:
        for command, effects in read_command(look.text)[0]:
            for view in effects:
                if isinstance(view, View) and view.first is not None and "*" not in view.path:
                    path = self._places.resolve(self._places.resolve(look.cwd, command.cwd), view.path)
                    if path not in self._files.now:
                        self._files.existing.add(path)
                    if version := self._ledger.state(path, look.revision, original(path)):
                        self.add(version, Seen(look.call, view.first))
