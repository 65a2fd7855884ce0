"""What the calls so far did to the files: for certain, as revisions, or possibly, as doubts."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from trajstore_replay.log import roles
from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.revisions import apply
from trajstore_replay.revisions.changes import Doubt, DoubtKind, FileChange
from trajstore_replay.revisions.files import Files
from trajstore_replay.revisions.path_states import PathStates
from trajstore_replay.revisions.places import Places, is_by_product
from trajstore_replay.revisions.repository import Repository
from trajstore_replay.revisions.sights import Sights
from trajstore_replay.revisions.versions import Version, digest
from trajstore_replay.shell.commands import leaves_files
from trajstore_replay.shell.effects import Alter, Clone, Copy, Git, Opaque, Patch, Put, Remove, Write
from trajstore_replay.shell.expansion import is_unknown
from trajstore_replay.shell.patches import read_diff
from trajstore_replay.text.display import brief, listing
from trajstore_replay.text.patterns import deferred

INITIAL = digest("inferred revision", "0")

_OUTPUT_NAME = deferred(r"(?:out(?:put)?|results?)[\w-]*\.(?:txt|out|png|html)")


class WriteAttempt(Struct):
    """A write that a call made or may have made, whatever came of it. No `paths`: it can be to any."""

    at: int
    paths: tuple[str, ...]
    formats: bool = False


class Trail:
    def __init__(self, trial: TrialState, existing: set[str] | None = None) -> None:
        """A hashed trial knows which files were `existing` at the start."""
        self.trial = trial
        self.goal = trial.text(trial.started.goal)
        self.places = Places(trial, self.goal)
        self.submission = read_diff(trial.text(trial.ended.submission)) if trial.ended else {}
        self.files = Files(existing or {path for path, diff in self.submission.items() if not diff.created})
        self.repository = Repository(self.files)
        self.ledger: PathStates[Version | None] = PathStates(INITIAL)
        self.revision, self.at = INITIAL, 0
        self.changes: list[FileChange] = []
        self.doubts: list[Doubt] = []
        # By the position of their call.
        self.attempts: dict[int, list[WriteAttempt]] = {}
        self.outside_writes: list[tuple[int, str]] = []
        self.sights = Sights(self.files, self.ledger, self.places)
        # Files that were written with whatever some command put out.
        self.captures: set[str] = set()
        # Folders that the agent made, and paths that its programs were given to write.
        self.own: set[str] = set()
        # The scripts of the agent's that ran. What they name, they may have left behind.
        self.scripts: set[str] = set()
        # A linter that found nothing wrong but layout, and the revision on which.
        self.only_layout_wrong: tuple[str, str] | None = None
        self._terms: dict[str, int] = {}
        self._sum = 0
        self._outputs: dict[int, str] = {}

    def output(self, call: CallState) -> str:
        if call.seq not in self._outputs:
            self._outputs[call.seq] = self.trial.text(call.result.output) if call.result else ""
        return self._outputs[call.seq]

    def tick(self) -> int:
        self.at += 1
        return self.at

    def attempt(self, call: CallState, paths: tuple[str, ...], formats: bool = False, by: int = 0) -> None:
        """`by` is the run that made it, if one did."""
        self.attempts.setdefault(call.seq, []).append(WriteAttempt(by or self.tick(), paths, formats))

    def write(self, call: CallState, effect: Write, cwd: str, *, certain: bool, title: str) -> None:
        """`title` names the command."""
        at = self.places.at(cwd)
        paths = tuple(map(at, written_paths(effect)))
        for folder in filter(None, map(self.places.copy_of, paths or (cwd,))):
            self._in_copy(folder, effect, certain)
        if self.places.is_away(cwd) and (isinstance(effect, Git) or (not paths and not isinstance(effect, Patch))):
            return
        formats = isinstance(effect, Opaque) and (
            effect.formats or self.only_layout_wrong == (effect.fixes, self.revision)
        )
        if not leaves_files(effect):
            self.attempt(call, paths, formats)
        if isinstance(effect, Opaque):
            self.doubt(call, effect.why, paths, "harmless" if formats else "opaque")
        elif is_unknown(cwd) or any(map(is_unknown, paths)):
            if not leaves_files(effect):
                self.doubt(call, f"{brief(title)} may have written to files that the log does not name", paths)
        elif certain:
            self._apply(call, effect, at, paths, title)
        elif leaves_files(effect):
            # What git holds is no longer known.
            self.files.expose(())
        else:
            self.doubt(call, f"the log does not show whether {brief(title)} took effect", paths)
            if isinstance(effect, Put) and not self.files.current(paths[0]) and not effect.append:
                self._apply(call, effect, at, paths, title)

    def _in_copy(self, folder: str, effect: Write, certain: bool) -> None:
        if isinstance(effect, Git) and effect.verb in ("stash", "restore") and effect.paths in ((), (".",)):
            self.places.copies[folder] = certain and self._head_is_original()
        elif not leaves_files(effect) and not (isinstance(effect, Put) and effect.text is None):
            self.places.copies[folder] = False

    def _head_is_original(self) -> bool:
        repository = self.repository
        return not repository.unseen_in_git and all(v == self.files.initial(p) for p, v in repository.head.items())

    def clone(self, clone: Clone, cwd: str) -> None:
        source, target = self.places.resolve(cwd, clone.source), self.places.resolve(cwd, clone.target)
        self.own.add(target)
        if source == "." and target != ".":
            older = clone.commit.startswith("origin/") or "~" in clone.commit or "^" in clone.commit
            self.places.copies[target] = self._head_is_original() or older
            self.files.origins[target] = ".", 0
            self.files.now.update({f"{target}/{path}": version for path, version in self.repository.head.items()})

    def _apply(self, call: CallState, effect: Write, at: apply.Resolver, paths: tuple[str, ...], title: str) -> None:
        files, unnamed = self.files, f"{brief(title)} may have changed files that the log does not show"
        match effect:
            case Put():
                apply.put(files, effect, paths[0], self.revision)
                self.captures.update(paths if effect.text is None else ())
            case Alter():
                apply.alter(files, effect, paths[0])
            case Remove():
                self._remove(call, effect, paths[0])
            case Copy():
                source = at(effect.source)
                if effect.recursive and not self.places.is_away(source) and (source == "." or paths[0][0] == "/"):
                    self.places.copies[paths[0]] = self.revision == INITIAL and not self.repository.unseen
                elif effect.recursive and source not in files.now:
                    self.doubt(call, unnamed, paths)
                into = (
                    paths[0] in self.own
                    and paths[0] not in files.now
                    and not effect.recursive
                    and "." not in roles.name_of(paths[0])
                )
                apply.copy(files, effect, source, f"{paths[0]}/{roles.name_of(source)}" if into else paths[0])
            case Git(verb="diff", into=None):
                for path in files.uncommitted:
                    if (version := files.now[path]) and path in files.existing and path not in self.repository.head:
                        self.sights.diffs.setdefault(version.key, []).append(call)
            case Git():
                doubt = partial(self.doubt, call, kind="restore")
                if stashed := self.repository.apply(effect, at, self.output(call), doubt):
                    # The files are back, so it matters only to what ran meanwhile.
                    stashed.since, stashed.at, stashed.step = stashed.at, self.tick(), call.step
            case Patch() if not apply.patch(self.repository, effect, at) and not self.places.is_away(at(".")):
                self.doubt(call, f"the log does not show what {brief(title)} changed")
        if isinstance(effect, Alter | Copy) and "*" in paths[0]:
            self.doubt(call, unnamed, paths)

    def _remove(self, call: CallState, effect: Remove, target: str) -> None:
        files = self.files
        paths = files.matching(target)
        is_file = (roles.is_source(target) or roles.is_settings(target)) and "*" not in target
        if (not paths and (effect.tracked or files.initial(target))) or (
            not paths and is_file and not effect.forced and not self._is_left_behind(target)
        ):
            paths = [target]
        files.existing.update(path for path in paths if path not in files.now)
        for path in paths:
            files.set(path, None, files.clock)
        self.places.copies.pop(target, None)
        if target not in paths and files.existing.isdisjoint(paths) and not self._is_left_behind(target):
            self.doubt(call, f"the log does not show whether {target} was part of the project", (target,))

    def _is_left_behind(self, path: str) -> bool:
        """Whether a path that the log never showed is seen to be what some run left."""
        if is_by_product(path) or roles.looks_like_scratch(path) or path in self.own:
            return True
        name = roles.name_of(path)
        if _OUTPUT_NAME.fullmatch(name):
            return True
        return not roles.is_source(path) and any(f"{name}'" in text or f'{name}"' in text for text in self.scripts)

    def doubt(
        self,
        call: CallState,
        why: str,
        paths: Sequence[str] = (),
        kind: DoubtKind = "opaque",
    ) -> Doubt | None:
        """Notes that these paths, or (with none) any, may have changed."""
        inside = tuple(path for path in paths if self.places.in_revision(path) and not is_by_product(path))
        if paths and not inside:
            return None
        self.doubts.append(doubt := Doubt(call.step, self.tick(), why, paths=inside, kind=kind))
        if kind in ("opaque", "delegated"):
            self.expose(inside)
        elif kind == "restore":
            self.files.expose(inside)
        else:
            self.files.forget_contents()
        return doubt

    def expose(self, paths: tuple[str, ...] = ()) -> None:
        self.files.expose(paths)
        self.repository.unseen |= not paths or not all(map(roles.looks_like_scratch, paths))

    def commit(self, call: CallState) -> None:
        """Turns the writes since the last commit into a revision: a sum of one term for each changed file."""
        if self.files.overwritten:
            paths, self.files.overwritten = self.files.overwritten, []
            self.doubt(call, f"{listing(paths)} may have lost changes that the log does not show", paths, "restore")
        if not self.files.changed:
            return
        changed = {}
        for path, version in self.files.take_changes().items():
            if self.places.in_revision(path):
                initial = self.files.initial(path)
                key = version.key if version else ""
                term = 0 if key == (initial.key if initial else "") else int(digest(path, key), 16)
                if term != self._terms.get(path, 0):
                    self._sum += term - self._terms.get(path, 0)
                    self._terms[path], changed[path] = term, version
            elif path.startswith(("/", "~")) and not self.places.is_temporary(path):
                self.outside_writes.append((call.step, path))
        if changed:
            self.revision = digest("inferred revision", str(self._sum))
            self.ledger.record(self.revision, changed)
            self.changes.append(FileChange(call.step, self.tick(), tuple(changed), self.revision))


def written_paths(effect: Write) -> tuple[str, ...]:
    """As the command gave them. None at all: it does not name them."""
    match effect:
        case Put() | Alter() | Remove():
            return (effect.path,)
        case Copy():
            return (effect.target, effect.source) if effect.move else (effect.target,)
        case Git(into=str(path)):
            return (path,)
        case Git(verb="restore" | "stash" | "clean") | Opaque():
            return () if "." in effect.paths else effect.paths
    return ()
