"""Notes each program that runs, and follows it into its script or its task where the log shows those."""

import re
from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from trajstore_replay.log.state import CallState
from trajstore_replay.results.printed import has_traceback, read_outcome
from trajstore_replay.revisions import apply
from trajstore_replay.revisions.bodies import Bodies, is_named_as_check
from trajstore_replay.revisions.excerpts import shown_lines
from trajstore_replay.revisions.exits import HIDDEN, Ending, of_started
from trajstore_replay.revisions.runs import Ran
from trajstore_replay.revisions.signs import is_cut
from trajstore_replay.revisions.sites import site_of
from trajstore_replay.revisions.trail import Trail
from trajstore_replay.shell import programs, project_tasks
from trajstore_replay.shell.commands import Part, leaves_files, read_command
from trajstore_replay.shell.declared import declared_checks
from trajstore_replay.shell.effects import Opaque, Remove, Run, Write
from trajstore_replay.shell.scripts import Script, language_of, read_script
from trajstore_replay.text.display import brief
from trajstore_replay.text.patterns import deferred

_MAX_NESTING = 4
_MAX_RUNS = 50_000
_FOUND_NOTHING = deferred(
    r"(?i)\s*+(?=.{0,60}(?:could ?n.t find|not found|no changes|already (?:applied|patched))).*\s*"
)
_REFUSED = deferred(r"(?im)^(?:FAILED: git|husky - .* failed|.*hook (?:failed|declined))")
_HOOK_WROTE = deferred(r"files were modified by this hook|Running tasks for staged files|Applying modifications")


class Disk(Protocol):
    """What snapshots show of the files."""

    def text_before(self, path: str, call: CallState) -> str | None: ...

    def holds_files(self, folder: str) -> bool: ...


class Scope(Struct):
    """A call's command, or a script or task within it."""

    call: CallState
    cwd: str
    depth: int = 0
    within: str | None = None
    task: Ran | None = None
    background: bool = False
    # These commands are what a task runner echoed, so those of the tasks that they start are among them.
    echoed: bool = False
    # What it printed, and the tasks that it starts.
    output: str = ""
    tasks: Sequence[Run] = ()
    # It ran tests, a script or a task, whose output is not that of a git hook.
    runs_checks: bool = False


class ProgramRuns:
    def __init__(
        self, trail: Trail, disk: Disk | None, follow: Callable[[str, Sequence[str], Scope, Ending], None]
    ) -> None:
        """`follow` walks through a shell script, given its arguments."""
        self.trail, self.disk, self._follow = trail, disk, follow
        self.runs: list[Ran] = []
        self._bodies = Bodies()
        # By git command: what its hook ran when it stopped that command.
        self._guards: dict[str, list[str]] = {}

    def run(self, part: Part, run: Run, ending: Ending, scope: Scope, cwd: str) -> None:
        trail, call, command = self.trail, scope.call, part[0]
        ending = of_started(command, ending)
        trail.commit(call)
        at, policy = trail.places.at(cwd), trail.trial.started.policy
        paths = tuple([at(word.rpartition("=")[2]) for word in run.arguments[:50] if 0 < len(word) < 300])
        ran = Ran(run, call, trail.tick(), trail.revision, command, ending, cwd, paths, run.file and at(run.file))
        ran.within, ran.task, ran.background = scope.within, scope.task, scope.background or command.background
        ran.declared = declared_checks(policy, part, at) if policy.checks or policy.check_commands else ()
        ran.after_opaque = trail.repository.unseen
        ran.silence = self._silence(ran) if run.kind == "tests" and not ending.output.strip() else ""
        ran.site = site_of(trail, ran, self.disk.holds_files if self.disk else bool)
        if ran.file in trail.files.origins and ran.site == "here" and trail.places.is_away(ran.file):
            origin = trail.files.origins[ran.file][0]
            ran.file = origin if trail.files.current(origin) == trail.files.now.get(ran.file) else ran.file
        if layout_only := run.kind == "build" and programs.ONLY_LAYOUT_WRONG.get(run.name):
            shows_all = not re.search("head|tail", ending.cut_by) or "Found 1 error" in ending.output
            only = shows_all and re.search(layout_only, ending.output)
            trail.only_layout_wrong = (run.name, trail.revision) if only else None
        trail.own.update([at(run.product)] if run.product else paths if run.kind not in ("tests", "build") else ())
        inner = Scope(call, cwd, scope.depth + 1, scope.within, scope.task, ran.background)
        may_follow = scope.depth < _MAX_NESTING and len(self.runs) < _MAX_RUNS and not ran.declared
        if run.kind == "hook":
            self._hook(ran, scope, inner)
        elif run.task and may_follow:
            self._task(ran, scope, inner)
        elif run.kind == "program" and (source := run.source if ran.file is None else self._source(ran.file, call)):
            ran.source = source
            language = run.language if run.language not in ("", "module") else language_of(ran.file or "", source)
            self._shell_script(ran, inner) if language == "shell" and may_follow else self._script(ran, language)
        else:
            self._unseen(ran)

    def _silence(self, ran: Ran) -> str:
        if ran.run.name == "doctest":
            texts = (self._source(path, ran.call) or self.trail.files.content(path) or "" for path in ran.paths)
            return "" if any(">>>" in text for text in texts) else "is not seen to have had an example to run"
        program = ran.command.argv[0]
        is_namesake = program.endswith("/" + ran.run.name) and ran.run.name.isalpha() and ran.command.shown == "all"
        if is_namesake and self._source(self.trail.places.resolve(ran.cwd, program), ran.call):
            return "is a script with a test runner's name, and printed no summary"
        return ""

    def read_log(self, runs: list[Ran], text: str, whole: bool) -> None:
        """The file that took their output was shown."""
        for ran in runs:
            ending = ran.ending
            if is_cut(ending.output) or not read_outcome(ending.output, None, "unknown").summarised:
                heard = ending.heard or (whole and ran.command.errors == "none" and not ran.background)
                ran.ending = replace(ending, output=text, heard=heard, shared=len(runs) > 1, contested=len(runs) > 1)
                # A job goes on while files are edited.
                ran.overlapped = ran.background and (ran.left or ran.revision) != self.trail.revision
                ran.left = self.trail.revision if ran.overlapped else ran.left

    def _unseen(self, ran: Ran) -> None:
        self.runs.append(ran)
        opaque = ran.run.kind in ("program", "unknown", "launcher") and not ran.understood and not ran.declared
        here = not self.trail.places.is_away(ran.cwd) and ran.ending.exit.code != 127
        if opaque and here and not is_named_as_check(ran.run.name):
            self.trail.expose()

    def _source(self, path: str, call: CallState) -> str | None:
        trail = self.trail
        attempts, version = trail.attempts.get(call.seq, ()), trail.files.now.get(path)
        written = (version.written or " ") if version and version.text is not None else None
        if self.disk is None or (written and any(path in each.paths for each in attempts)):
            return written
        return self.disk.text_before(path, call) or written

    def _definition(self, path: str, call: CallState) -> str | None:
        trail = self.trail
        if self.disk:
            return self._source(path, call)
        version = trail.files.current(path)
        views = (
            (shown_lines(trail, seen) for seen in trail.sights.of(path, version) if seen.first == 0) if version else ()
        )
        whole = ("\n".join(lines.values()) for lines in views if list(lines) == list(range(1, len(lines) + 1)))
        # A part of a file of recipes would still parse, so only JSON is taken from a numbered view.
        return trail.files.content(path) or (next(whole, None) if path.endswith(".json") else None)

    def _task(self, ran: Ran, scope: Scope, inner: Scope) -> None:
        trail, ending = self.trail, ran.ending
        if scope.echoed or project_tasks.did_nothing(ending.output):
            return
        at = trail.places.at(ran.cwd)
        body = self._bodies.of(ran.run, scope.tasks, scope.output, lambda name: self._definition(at(name), ran.call))
        ran.understood = body.understood
        if body.script is None:
            self._unseen(ran)
            return
        if body.partial:
            why = f"{brief(' '.join(ran.command.argv))} may have run more than it shows"
            trail.write(ran.call, Opaque(why), ran.cwd, certain=False, title="")
        inner.task, inner.echoed = scope.task or ran, body.echoed
        self._follow(body.script, (), inner, ending)

    def _hook(self, ran: Ran, scope: Scope, inner: Scope) -> None:
        """Git shows nothing of a hook but what the hook prints."""
        trail, message = self.trail, " ".join(ran.command.argv)
        if _HOOK_WROTE.search(scope.output) and not trail.places.is_away(ran.cwd):
            trail.attempt(ran.call, ())
            trail.doubt(ran.call, f"a hook of {ran.run.name} may have changed files")
        if scope.runs_checks or any(other.call is ran.call for other in self.runs[-1:]):
            return
        output = "\n".join(line for line in scope.output.split("\n") if line.strip() not in message)
        refused = ran.ending.exit.status == "error" or bool(_REFUSED.search(output))
        ran.ending = Ending(ran.ending.ran, HIDDEN if refused else ran.ending.exit, output)
        lines = [line for _, line in project_tasks.echoed("git", output, bool)]
        if refused and lines:
            self._guards[ran.run.name] = lines
        elif (
            not lines and ran.ending.exit.status == "ok" and not ran.command.environment and "hooksPath" not in message
        ):
            # A hook that once stopped git has passed when git goes on, even if a proxy hides its output.
            edited = any("husky" in path or "hooks/" in path for path in trail.files.now)
            lines = [] if edited or "\n[" in "\n" + output else self._guards.get(ran.run.name, [])
        if lines:
            inner.task, inner.echoed = ran, True
            self._follow(project_tasks.as_script(lines), (), inner, ran.ending)
        elif output.count("\n") > 1 and read_outcome(output, None, "unknown").summarised:
            ran.run, ran.ending.exit = replace(ran.run, kind="tests"), HIDDEN
            self.runs.append(ran)

    def _shell_script(self, ran: Ran, inner: Scope) -> None:
        """Its lines act like any other command. It may also be a check as a whole, if it hides none of theirs."""
        first, trail = len(self.runs), self.trail
        inner.within = ran.file or "sh"
        own_name = trail.places.absolute(ran.file) if ran.file else "sh"
        self._follow(ran.source or "", (own_name, *ran.run.arguments), inner, ran.ending)
        lines = self.runs[first:]
        hides = any(each.run.kind == "tests" or not each.ending.ran or each.command.is_mute for each in lines)
        if ran.revision == trail.revision and not hides:
            ran.script, ran.at, ran.inner = read_script(ran.source or "", "shell"), trail.tick(), len(lines)
            self.runs.append(ran)

    def _script(self, ran: Ran, language: str) -> None:
        trail, call, source = self.trail, ran.call, ran.source or ""
        ran.script = script = read_script(source, language)
        for text in script.commands:
            for command, effects in read_command(text)[0]:
                for effect in effects:
                    if isinstance(effect, Write) and not leaves_files(effect):
                        trail.write(call, effect, ran.cwd, certain=False, title=" ".join(command.argv))
                        ran.at = trail.tick()
        self.runs.append(ran)
        if not script.only_handles_files or script.executes:
            trail.scripts.add(source)
        if script.only_handles_files and (script.handles_unnamed or script.starts_unseen or script.writes_elsewhere):
            trail.expose() if not script.rewrites else None
        if (script.writes or script.writes_elsewhere or script.removes) and (done := _got_to_write(ran)) is not False:
            self._writes(ran, script, certain=bool(done))

    def _writes(self, ran: Ran, script: Script, *, certain: bool) -> None:
        trail, title = self.trail, " ".join(ran.command.argv)
        for path in script.removes:
            trail.write(ran.call, Remove(path), ran.cwd, certain=certain, title=title)
        ran.wrote = apply.script_targets(trail.files, script, ran.source or "", ran.paths, trail.places.at(ran.cwd))
        if ran.wrote:
            trail.attempt(ran.call, ran.wrote, by=ran.at)
            if certain:
                apply.script_writes(trail.files, script, ran.source or "", ran.paths, ran.wrote)
            else:
                trail.doubt(ran.call, f"the log does not show whether {brief(title)} wrote", ran.wrote)


def _got_to_write(ran: Ran) -> bool | None:
    """A script that edits writes last, so one that failed, or found nothing to replace, has written nothing."""
    ending = ran.ending
    if _FOUND_NOTHING.fullmatch(ending.output):
        return False
    if ending.exit.status == "unknown":
        return False if has_traceback(ending.output) and not ending.shared else ending.ran if ending.heard else None
    return ending.ran if ending.exit.status == "ok" else False if ending.exit.status == "error" else None
