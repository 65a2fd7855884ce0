"""Goes through a trial's calls in order, applying their effects and noting everything that ran."""

from collections.abc import Callable
from functools import partial

from trajstore_replay.log.state import CallState, TrialState
from trajstore_replay.results.printed import has_traceback
from trajstore_replay.revisions import apply
from trajstore_replay.revisions.changes import Doubt, FileChange, never_ended
from trajstore_replay.revisions.exits import HIDDEN, Exit, exit_of, exits
from trajstore_replay.revisions.path_states import PathStates
from trajstore_replay.revisions.places import Places
from trajstore_replay.revisions.runs import Ran, Seen
from trajstore_replay.revisions.versions import Files, Version, digest
from trajstore_replay.shell.commands import Part, read_command
from trajstore_replay.shell.declared import declared_check, with_declared
from trajstore_replay.shell.effects import Alter, Copy, Effect, Git, Opaque, Patch, Put, Remove, Run, View
from trajstore_replay.shell.parsing import Command
from trajstore_replay.shell.patches import read_diff
from trajstore_replay.shell.scripts import language_of, read_script
from trajstore_replay.text.patterns import deferred
from trajstore_schemas import actions

INITIAL = digest("inferred revision", "0")
_MAX_NESTING = 3
_FOUND_NOTHING = deferred(
    r"(?i)\s*+(?=.{0,60}(?:could ?n.t find|not found|no changes|already (?:applied|patched))).*\s*"
)


class Walk:
    def __init__(
        self,
        trial: TrialState,
        on_disk: Callable[[str, CallState], str | None] | None = None,
        existing: set[str] | None = None,
    ) -> None:
        """A hashed trial knows its files' text before each call, and which were `existing` at the start."""
        self.trial, self.on_disk = trial, on_disk
        self.goal = trial.text(trial.started.goal)
        self.places = Places(trial, self.goal)
        self.submission = read_diff(trial.text(trial.ended.submission)) if trial.ended else {}
        self.files = Files(existing or {path for path, diff in self.submission.items() if not diff.created})
        self.ledger: PathStates[Version | None] = PathStates(INITIAL)
        self.revision, self.at, self.cwd = INITIAL, 0, "."
        self.changes: list[FileChange] = []
        self.doubts: list[Doubt] = []
        self.runs: list[Ran] = []
        self.outside_writes: list[tuple[int, str]] = []
        self.seen: dict[str, list[Seen]] = {}
        # Executables that were compiled here.
        self.products: set[str] = set()
        # Files that were written with whatever some command put out.
        self.captures: set[str] = set()
        # By a call's position: the revisions at its start and its end.
        self.bounds: dict[int, tuple[str, str]] = {}
        self._terms: dict[str, int] = {}
        self._sum = 0
        self._logs: dict[str, Ran] = {}
        self._outputs: dict[int, str] = {}
        self._parents = {step.decision.parent for step in trial.steps} | {call.call.within for call in trial.calls}
        for call in _in_order(trial.calls):
            before = self.revision
            self._call(call)
            self.bounds[call.seq] = before, self.revision

    def output(self, call: CallState) -> str:
        if call.seq not in self._outputs:
            self._outputs[call.seq] = self.trial.text(call.result.output) if call.result else ""
        return self._outputs[call.seq]

    def _call(self, call: CallState) -> None:
        result = call.result
        if result and result.status == "refused":
            return
        for action in call.call.actions:
            if isinstance(action, actions.Shell):
                self._shell(call, action)
            elif isinstance(action, actions.Code):
                run = Run("program", action.language, source=self.trial.text(action.source), language=action.language)
                self._parts(call, [(Command((action.language,), "."), [run])], self.cwd, exit_of(call.result))
            elif isinstance(action, actions.Read):
                if action.path and result and result.status != "error":
                    self._view(call, View(action.path, 0), self.places.at(self.cwd))
            elif isinstance(action, actions.Submit) or (result and result.status == "error"):
                continue
            elif isinstance(action, actions.Delegate):
                if call.call.id not in self._parents and "" not in self._parents:
                    self._doubt(call, f"{call.call.tool} started work that the log does not show")
            elif isinstance(action, actions.Other):
                self._doubt(call, f"{call.call.tool} is not a known tool and may have written")
            elif call.end_seq is None:
                self._doubt(call, f"{call.call.tool} has no result and may have written")
            else:
                apply.tool_edit(self.files, action, self.trial.text, str(self.at), self.places.at(self.cwd))
        self._commit(call)

    def _shell(self, call: CallState, action: actions.Shell) -> None:
        parts, left_in = read_command(self.trial.text(action.command))
        cwd = self.places.resolve(".", action.cwd) if action.cwd else self.cwd
        if call.end_seq is None:
            self._unanswered(call, parts)
            return
        exit = exit_of(call.result)
        self._parts(call, parts, cwd, HIDDEN if action.typed and exit.code is None else exit)
        if self.places.keeps_cwd and left_in != "." and "cd: " not in self.output(call)[:300]:
            self.cwd = self.places.resolve(cwd, left_in)

    def _unanswered(self, call: CallState, parts: list[Part]) -> None:
        for command, effects in parts:
            for effect in effects:
                if isinstance(effect, Run) and effect.kind in ("tests", "build") and call.result is None:
                    self._run(call, command, effect, HIDDEN, self.cwd, 0)
                elif not isinstance(effect, View) and not (isinstance(effect, Git) and effect.verb in ("add", "diff")):
                    self._doubt(
                        call, never_ended(call) if call.result else "a command has no result and may have written"
                    )
                    return

    def _parts(self, call: CallState, parts: list[Part], cwd: str, whole: Exit, depth: int = 0) -> None:
        policy = self.trial.started.policy
        if policy.checks or policy.check_commands:
            parts = [(command, with_declared(self.trial.started, command, effects)) for command, effects in parts]
        for (command, effects), exit in zip(parts, exits(parts, whole, partial(self.output, call)), strict=True):
            if exit is None or not effects:
                continue
            here = cwd if command.cwd == "." else self.places.resolve(cwd, command.cwd)
            for effect in effects:
                if isinstance(effect, Run):
                    self._run(call, command, effect, exit, here, depth)
                elif not (isinstance(effect, Git | Opaque) and self._away(here, command)):
                    self._effect(call, effect, self.places.at(here))
            if self.files.changed and self.runs and self.runs[-1].command is command and self.runs[-1].call is call:
                self._commit(call)
                self.runs[-1].left = self.revision

    def _away(self, cwd: str, command: Command) -> bool:
        """Whether it works in a temporary folder, and names nothing in the workspace."""
        return cwd != "." and self.places.is_temporary(cwd) and self.places.root not in " ".join(command.argv)

    def _effect(self, call: CallState, effect: Effect, at: apply.Resolver) -> None:
        match effect:
            case View():
                self._view(call, effect, at)
            case Put():
                apply.put(self.files, effect, at)
                if effect.text is None:
                    self.captures.add(at(effect.path))
                    if self.runs and self.runs[-1].call is call:
                        self._logs[at(effect.path)] = self.runs[-1]
            case Alter() if "$" in effect.path:
                self._doubt(call, "files were edited that the log does not name")
            case Alter():
                apply.alter(self.files, effect, at)
            case Remove() if f"{effect.path}': No such file" not in self._complaints(call):
                apply.remove(self.files, effect, at)
            case Copy():
                apply.copy(self.files, effect, at)
            case Git(verb="diff", into=None):
                for path, version in self.files.now.items():
                    if version and path in self.files.existing:
                        self.seen.setdefault(version.key, []).append(Seen(call, None, diff=True))
            case Git():
                apply.git(self.files, effect, at)
            case Patch() if not apply.patch(self.files, effect, at):
                self._doubt(call, "a patch was applied that the log does not hold")
            case Opaque():
                self._doubt(call, effect.why)

    def _complaints(self, call: CallState) -> str:
        return self.output(call) if call.result and call.result.status != "ok" else ""

    def _view(self, call: CallState, view: View, at: apply.Resolver) -> None:
        path = at(view.path)
        if (ran := self._logs.get(path)) and (ran.command.background or ran.command.outputs):
            ran.shown_by = call
        if path not in self.files.now and (call.result is None or call.result.status == "error" or "*" in path):
            return
        if view.first is not None and (version := self.files.read(path)):
            self.seen.setdefault(version.key, []).append(Seen(call, view.first))

    def _run(self, call: CallState, command: Command, run: Run, exit: Exit, cwd: str, depth: int) -> None:
        self._commit(call)
        at = self.places.at(cwd)
        paths = tuple(at(word.rpartition("=")[2]) for word in run.arguments[:50] if 0 < len(word) < 300)
        self.at += 1
        ran = Ran(run, call, self.at, self.revision, command, exit, call, cwd, paths)
        ran.declared = declared_check(self.trial.started, command)
        ran.away = self._away(cwd, command)
        if run.product:
            self.products.add(at(run.product))
        if run.kind == "program":
            ran.file = at(run.file) if run.file else None
            ran.source = run.source if ran.file is None else self._source(ran.file, call)
        if ran.source is None:
            self.runs.append(ran)
            return
        language = run.language if run.language not in ("", "module") else language_of(ran.file or "", ran.source)
        if language == "shell" and depth < _MAX_NESTING and len(self.runs) < 20_000 and not ran.declared:
            self._shell_script(ran, cwd, depth)
            return
        ran.script = read_script(ran.source, language)
        self.runs.append(ran)
        if ran.script.delegates_edits:
            self._doubt(call, f"{run.name} starts a program that edits files")
        if (ran.script.writes or ran.script.writes_elsewhere or ran.script.removes) and self._got_to_write(ran):
            ran.wrote = apply.script_writes(self.files, ran.script, ran.source, ran.paths, at)
            if not ran.wrote and ran.script.edits_unnamed:
                self._doubt(call, f"{run.name} rewrites files that the log does not name")

    def _source(self, path: str, call: CallState) -> str | None:
        version = self.files.now.get(path)
        written_here = self.changes and self.changes[-1].step == call.step and path in self.changes[-1].paths
        if self.on_disk and not written_here and (text := self.on_disk(path, call)) is not None:
            return text
        return version.written if version and version.text is not None else None

    def _shell_script(self, ran: Ran, cwd: str, depth: int) -> None:
        """Its lines act like any other command. If it writes nothing, it may also be a check as a whole."""
        first = len(self.runs)
        self._parts(ran.call, read_command(ran.source or "")[0], cwd, ran.exit, depth + 1)
        self._commit(ran.call)
        for inner in self.runs[first:]:
            inner.within = ran.file or "sh"
            inner.command = inner.command if not ran.command.background else ran.command
        if ran.revision == self.revision and not any(inner.run.kind == "tests" for inner in self.runs[first:]):
            ran.script = read_script(ran.source or "", "shell")
            self.at += 1
            ran.at = self.at
            self.runs.append(ran)

    def _got_to_write(self, ran: Ran) -> bool:
        """A script that edits writes last, so one that failed, or found nothing to replace, has written nothing."""
        if _FOUND_NOTHING.fullmatch(self.output(ran.call)):
            return False
        if ran.exit.status == "unknown":
            return not has_traceback(self.output(ran.call))
        return ran.exit.status == "ok"

    def _doubt(self, call: CallState, why: str) -> None:
        self.at += 1
        self.doubts.append(Doubt(call.step, self.at, why, running=call.result is not None and call.end_seq is None))

    def _commit(self, call: CallState) -> None:
        """Turns the writes since the last commit into a revision: a sum of one term for each changed file."""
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
            self.at += 1
            self.revision = digest("inferred revision", str(self._sum))
            self.ledger.record(self.revision, changed)
            self.changes.append(FileChange(call.step, self.at, tuple(changed), self.revision))


def _in_order(calls: list[CallState]) -> list[CallState]:
    """Converters put calls that never ran at the end. Their times say where they belong."""
    times = [call.call.time for call in calls]
    if None in times or all(call.result for call in calls):
        return calls
    return sorted(calls, key=lambda call: call.call.time or 0.0)
