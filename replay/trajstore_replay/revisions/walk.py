"""Goes through a trial's calls in order, applying their effects and noting everything that ran."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from trajstore_replay.log.roles import name_of
from trajstore_replay.log.state import CallState
from trajstore_replay.results.printed import read_outcome
from trajstore_replay.revisions import apply
from trajstore_replay.revisions.certainty import took_effect
from trajstore_replay.revisions.changes import never_ended
from trajstore_replay.revisions.exits import HIDDEN, Ending, endings, exit_of
from trajstore_replay.revisions.files import MAX_CONTENT
from trajstore_replay.revisions.program_runs import Disk, ProgramRuns, Scope
from trajstore_replay.revisions.runs import Ran
from trajstore_replay.revisions.sights import Seen
from trajstore_replay.revisions.signs import is_cut
from trajstore_replay.revisions.trail import Trail
from trajstore_replay.shell import tools
from trajstore_replay.shell.commands import Part, leaves_files, only_reads, plainly_looks, read_command
from trajstore_replay.shell.declared import declared_checks
from trajstore_replay.shell.effects import (
    Clone,
    Effect,
    MakeFolder,
    Opaque,
    Put,
    Run,
    View,
    Write,
)
from trajstore_replay.shell.expansion import ROOT
from trajstore_replay.shell.simple import Command
from trajstore_replay.text.patterns import deferred
from trajstore_schemas import actions

_ASKS_FOR_FOLDER = deferred(r"PWD|pwd|toplevel|cd -|popd")
_NEVER_BEGAN = deferred(r"(?i)not found|no such tool|unknown tool|not available|invalid|validation|not supported")
_OUTPUT_ELSEWHERE = deferred(
    r"(?:Command (?:is )?running in (?:the )?background with ID: (?P<job>\w+)|<persisted-output>\nOutput too large)"
    r"(?:.*? (?:written|saved) to: (?P<file>\S+))?"
)
_MAX_JOBS = 20
# The folder of a command that follows a `cd` which may not have happened.
_SOME_FOLDER = "$PWD"


class Walk:
    def __init__(self, trail: Trail, calls: Iterable[CallState], disk: Disk | None = None) -> None:
        """A hashed trial knows its `disk`."""
        self.trail, self.trial, self.cwd = trail, trail.trial, "."
        self._programs = ProgramRuns(trail, disk, self._script)
        self.runs = self._programs.runs
        # By the file that took their output, or the id of their job.
        self._logs: dict[str, list[Ran]] = {}
        self._jobs: list[str] = []
        # The logs that begin with the output of an earlier call.
        self._continued: set[str] = set()
        self._parents = {step.decision.parent for step in self.trial.steps} | {c.call.within for c in self.trial.calls}
        policy = self.trial.started.policy
        self._declares = bool(policy.checks or policy.check_commands)
        self._declared_programs = tuple(word for argv in (*policy.checks, *policy.check_commands) for word in argv[:1])
        for call in calls:
            if call.result is None or call.result.status != "refused":
                for action in call.call.actions:
                    self._action(call, action)
                trail.commit(call)

    def _action(self, call: CallState, action: actions.Action) -> None:
        trail, tool, failed = self.trail, call.call.tool, call.result is not None and call.result.status == "error"
        match action:
            case actions.Shell():
                self._shell(call, action)
            case actions.Code():
                run = Run("program", action.language, source=self.trial.text(action.source), language=action.language)
                self._parts([(Command((action.language,), "."), [run])], Scope(call, self.cwd), self._ending(call))
            case actions.Read(path=str(path)) if call.result and not failed:
                self._view(call, View(path, 0), self.cwd, None)
            case actions.Read() | actions.Submit():
                arguments = self.trial.text(call.call.arguments) if self._jobs else ""
                for job in (job for job in self._jobs[-_MAX_JOBS:] if f'"{job}"' in arguments):
                    self._programs.read_log(self._logs[job], trail.output(call), False)
            case actions.Delegate() | actions.Other() if failed and _NEVER_BEGAN.search(trail.output(call)[:300]):
                pass
            case actions.Delegate():
                kind = tools.subagent_kind(self.trial.text(call.call.arguments))
                if self._parents.isdisjoint((call.call.id, "")) and not tools.subagent_only_reads(kind):
                    why = f"{tool} started a subagent{kind and f' ({kind})'} whose calls the log lacks"
                    trail.doubt(call, why, kind="delegated")
            case actions.Other():
                if not tools.tool_only_reads(tool):
                    trail.doubt(call, f"{tool} is not a known tool and may have written")
                    self._tests_of_unknown_tool(call)
            case _ if call.end_seq is None:
                path = trail.places.resolve(self.cwd, action.path)
                trail.doubt(call, f"{tool} has no result and may have written {path}", (path,))
            case _ if not failed:
                path = trail.places.resolve(self.cwd, action.path)
                apply.tool_edit(trail.files, action, self.trial.text, str(trail.tick()), path)
                if isinstance(action, actions.Write) and "File created" in trail.output(call)[:100]:
                    trail.repository.new.add(path)

    def _tests_of_unknown_tool(self, call: CallState) -> None:
        """A tool that returns a test runner's summary ran some tests somewhere. That is neither evidence nor none."""
        tool, output = call.call.tool, self.trail.output(call).replace("\\n", "\n")
        if read_outcome(output, None, "unknown").summarised:
            part: Part = Command((tool,), "."), [Run("unknown", tool)]
            self._parts([part], Scope(call, _SOME_FOLDER), Ending(True, HIDDEN, output))

    def _ending(self, call: CallState) -> Ending:
        return Ending(call.end_seq is not None or None, exit_of(call.result), self.trail.output(call))

    def _shell(self, call: CallState, action: actions.Shell) -> None:
        trail, text = self.trail, self.trial.text(action.command)
        cwd = trail.places.resolve(".", action.cwd) if action.cwd else self.cwd
        if call.end_seq is None and call.result is not None:
            if not only_reads(text) and (doubt := trail.doubt(call, never_ended(call))):
                doubt.running = True
            return
        if self._only_looks(text):
            trail.sights.put_off(call, text, cwd, trail.revision) if not self._programs.disk else None
            return
        parts, last_cd = read_command(text, self._variables(text, cwd))
        views = [(command, effect) for command, effects in parts for effect in effects if type(effect) is View]
        if len(views) == sum([len(effects) for _, effects in parts]) and last_cd is None and not self._declares:
            for command, view in views:
                self._view(call, view, trail.places.resolve(cwd, command.cwd), None, len(parts) == 1)
            return
        whole = self._ending(call)
        whole.exit = HIDDEN if action.typed and whole.exit.code is None else whole.exit
        first, elsewhere = len(self.runs), _OUTPUT_ELSEWHERE.match(whole.output)
        job = elsewhere["job"] if elsewhere else None
        if job:
            whole = Ending(True, HIDDEN, heard=False)
        folders = self._parts(parts, Scope(call, cwd, background=bool(job)), whole)
        if elsewhere and len(self.runs) > first:
            places = [job, elsewhere["file"] and trail.places.resolve(cwd, elsewhere["file"])]
            self._logs.update(dict.fromkeys(filter(None, places), self.runs[first:]))
            self._jobs += [job] if job else []
        if trail.places.keeps_cwd and last_cd is not None:
            self.cwd = "." if "Shell cwd was reset" in whole.output else folders[last_cd]

    def _only_looks(self, text: str) -> bool:
        """A lone `cat` may show a file's exact text, and a look at a log may show a result."""
        shows_text = text.startswith("cat ") and text.count(" ") == 1 and not self._programs.disk
        if shows_text or not plainly_looks(text) or text.startswith(self._declared_programs):
            return False
        return not any(name_of(path) in text for path in islice(reversed(self._logs), _MAX_JOBS))

    def _variables(self, text: str, cwd: str) -> tuple[tuple[str, str], ...]:
        places = self.trail.places
        asks = ("$" in text or "`" in text or "cd -" in text or "popd" in text) and _ASKS_FOR_FOLDER.search(text)
        return (("PWD", places.absolute(cwd)), (ROOT, places.root)) if asks else ()

    def _script(self, text: str, arguments: Sequence[str], scope: Scope, whole: Ending) -> None:
        """A shell script, or the body of a task."""
        variables = [(str(at), word) for at, word in enumerate(arguments[:10])] if "$" in text else []
        variables += [("@", " ".join(arguments[1:]))] if "$@" in text else []
        self._parts(read_command(text, (*variables, *self._variables(text, scope.cwd)))[0], scope, whole)
        self.trail.commit(scope.call)

    def _parts(self, parts: Sequence[Part], scope: Scope, whole: Ending) -> list[str]:
        """Returns the folder that each command left the shell in."""
        if self._declares:
            parts = [(command, self._as_declared(command, effects, scope)) for command, effects in parts]
        ended = endings(parts, whole) if parts else []
        scope.tasks = [run for _, effects in parts for run in effects if isinstance(run, Run) and run.task]
        scope.output = whole.output
        scope.runs_checks = any(
            isinstance(run, Run) and (bool(run.task) or run.kind in ("tests", "program", "launcher"))
            for (_, effects), ending in zip(parts, ended, strict=True)
            if ending.ran is not False
            for run in effects
        )
        folders: list[str] = []
        late: list[tuple[Command, Write, str]] = []
        for at, ((command, effects), ending) in enumerate(zip(parts, ended, strict=True)):
            start = scope.cwd if command.last_cd is None else _folder_after(parts, ended, folders, command.last_cd, at)
            here = start if command.enters == "." else self.trail.places.resolve(start, command.enters)
            moved = ending.ran is not False and ending.exit.status != "error"
            folders.append(start if not moved else _SOME_FOLDER if ending.exit is HIDDEN and here != start else here)
            if ending.ran is not False and effects:
                self._effects(command, effects, ending, scope, here)
                late += [
                    (command, e, here) for e in effects if command.background and isinstance(e, Write) and _is_edit(e)
                ]
        for command, effect, here in late:
            # A job can write at any time after it starts.
            self.trail.write(scope.call, effect, here, certain=False, title=" ".join(command.argv) + " &")
        return folders

    def _as_declared(self, command: Command, effects: list[Effect], scope: Scope) -> list[Effect]:
        """A check that the policy names is a run, whatever the tables say of its program."""
        at = self.trail.places.at(self.trail.places.resolve(scope.cwd, command.cwd))
        if any(isinstance(effect, Run) and effect.kind != "hook" for effect in effects):
            return effects
        if not declared_checks(self.trial.started.policy, (command, effects), at):
            return effects
        return [Run("unknown", command.argv[0], command.argv[1:]), *(e for e in effects if not isinstance(e, Opaque))]

    def _effects(self, command: Command, effects: list[Effect], ending: Ending, scope: Scope, cwd: str) -> None:
        trail, call, first = self.trail, scope.call, len(self.runs)
        for effect in effects:
            if isinstance(effect, Run):
                self._programs.run((command, effects), effect, ending, scope, cwd)
            elif isinstance(effect, View):
                self._view(call, effect, cwd, ending)
            elif isinstance(effect, MakeFolder):
                trail.own.add(trail.places.resolve(cwd, effect.path))
            elif isinstance(effect, Clone):
                trail.clone(effect, cwd)
            elif (done := took_effect(command, effect, effects, ending, scope.output)) is not False:
                trail.write(call, effect, cwd, certain=bool(done), title=" ".join(command.argv))
                if isinstance(effect, Put):
                    self._note_log(command, trail.places.resolve(cwd, effect.path), effect.append, call, first)
        if trail.files.changed and len(self.runs) > first and self.runs[-1].command is command:
            trail.commit(call)
            self.runs[-1].left = trail.revision

    def _note_log(self, command: Command, path: str, appends: bool, call: CallState, first: int) -> None:
        piped = self.runs[-1:] if command.joint == "|" and self.runs and self.runs[-1].call is call else []
        earlier = self._logs.pop(path, [])
        if not appends:
            self._continued.discard(path)
        elif any(ran.call is not call for ran in earlier) or (not earlier and self._was_named_before(path, call)):
            self._continued.add(path)
        if runs := [ran for ran in self.runs[first:] or piped if ran.ending.output == "" or ran.command.shown != "all"]:
            self._logs[path] = runs

    def _was_named_before(self, path: str, call: CallState) -> bool:
        """Of a hashed trial only the last calls are read, so one before those may have begun the log."""
        if not self._programs.disk or path in self._continued or not self.runs or self.runs[-1].call is not call:
            return False
        trial, name = self.trail.trial, path.rpartition("/")[2]
        earlier = (action for each in trial.calls if each.seq < call.seq for action in each.call.actions)
        return any(isinstance(action, actions.Shell) and name in trial.text(action.command) for action in earlier)

    def _view(self, call: CallState, view: View, cwd: str, ending: Ending | None, alone: bool = False) -> None:
        trail = self.trail
        path = trail.places.resolve(cwd, view.path)
        shows_earlier = path in self._continued and view.first is not None
        if path in self._logs and not (ending and ending.shared) and not shows_earlier:
            text = (ending and ending.output) or trail.output(call)
            text = re.sub(r"(?m)^ *\d+[\t→]", "", text) if view.first == 0 else text
            self._programs.read_log(self._logs[path], text, view.whole)
        if view.first is None or self._programs.disk:
            return
        if path not in trail.files.now and (call.result is None or call.result.status == "error" or "*" in path):
            return
        if version := trail.files.read(path):
            trail.sights.add(version, Seen(call, view.first))
            text = trail.output(call) if view.whole and alone and exit_of(call.result).status == "ok" else ""
            if 0 < len(text) <= MAX_CONTENT and not is_cut(text):
                trail.files.learn(path, text)


def _folder_after(parts: Sequence[Part], ended: Sequence[Ending], folders: list[str], cd: int, at: int) -> str:
    """A `cd` counts for a command only if no way to that command passes it by."""
    if ended[cd].ran is None:
        reached = (
            target for before in range(cd) if ended[before].ran is not False for target in parts[before][0].leads
        )
        if any(cd < target <= at for target in reached):
            return _SOME_FOLDER
    return folders[cd]


def _is_edit(effect: Write) -> bool:
    captures = isinstance(effect, Put) and effect.text is None
    return not leaves_files(effect) and not captures
