"""Carries out a trial's calls one by one, and says where one ends otherwise than the log has it."""

import posixpath
import re
import shlex
from collections import defaultdict
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from threading import Event

from msgspec import Struct
from msgspec.structs import replace

from trajstore.execution.replaying.comparing import difference, time_allowed
from trajstore.execution.replaying.editor import Editor, FileAction
from trajstore.execution.replaying.patch_language import BEGIN
from trajstore.execution.replaying.producers import producer_of
from trajstore.execution.replaying.sandbox_files import EditError, EnclosedFiles
from trajstore.execution.replaying.shell import AgentShell
from trajstore.execution.replaying.shown_lines import first_wrong_line
from trajstore.execution.sandbox import Enclosure
from trajstore.formats.builder.values import as_dict
from trajstore.workspace.process import Completed
from trajstore_replay.log.state import CallState, TrialState
from trajstore_schemas.actions import Code, Edit, Other, Read, Shell

# Codex puts an `apply_patch` program on the PATH.
_PATCH_COMMAND = re.compile(
    rf"(?:\A|(?<=[\n;&]))[ \t]*apply_?patch[ \t]*"
    rf"(?:<<-?[ \t]*(['\"]?)(\w+)\1[ \t]*\n(?P<heredoc>{re.escape(BEGIN)}.*?)\n\2"
    rf"|(?P<quoted>'{re.escape(BEGIN)}.*?\*\*\* End Patch\s*'))[ \t]*(?:\n|\Z|;|&&)",
    re.DOTALL,
)
_HEREDOC = re.compile(r"(?<!<)<<-?[ \t]*['\"]?([A-Za-z_]\w*)['\"]?[^\n)]*$", re.MULTILINE)
_KEY_NAME = re.compile(r"[CM]-.|Enter|Escape|Tab|Up|Down|[\x00-\x1f]*|q")
_VIEWER = re.compile("read|view|editor")
_TERMINAL_TOOLS = ("bash_command", "bash_session")
_INTERPRETERS = {"python": ["python", "-c"], "bash": ["bash", "-c"], "javascript": ["node", "-e"]}


class Played(Struct, frozen=True):
    # None: nothing was run, so the log's own result stands.
    done: Completed | None = None
    # How it differs from the log.
    divergence: str | None = None
    # The workspace's files that are not as the log's read or edit of them shows.
    contradicted: tuple[str, ...] = ()


def is_carried_out(trial: TrialState, call: CallState) -> bool:
    """Whether it is to be run or applied: it can change files, and the log does not show it as rejected."""
    actions, result = call.call.actions, call.result
    runs = any(isinstance(action, Shell | Code) for action in actions)
    if not runs and not any(isinstance(action, FileAction) for action in actions):
        return False
    if result is None:
        # What follows the last answer of a log may never have run. Some formats hold no answers at all.
        last = next((other for other in reversed(trial.calls) if other.result), None)
        return last is None or last.seq > call.seq
    return result.status != "refused" and (runs or result.status in ("ok", "unknown"))


def command_of(trial: TrialState, shell: Shell) -> str:
    """The interpreter that recorded a live trial becomes the environment's."""
    command, environment = trial.text(shell.command), trial.started.environment
    executable = shlex.quote(environment.executable) if environment and environment.executable else None
    return (
        "python" + command.removeprefix(executable) if executable and command.startswith(executable + " ") else command
    )


class Player:
    def __init__(self, trial: TrialState, enclosure: Enclosure, root: str, stop: Event | None) -> None:
        """`root` is the workspace's path in the log."""
        self._trial, self._enclosure, self._root, self._stop = trial, enclosure, root, stop
        producer, workspace = producer_of(trial), enclosure.workspace
        tmp = Path("/tmp").resolve() if enclosure.sandbox.off else enclosure.tmp
        self.files = EnclosedFiles({"/tmp": tmp, root: workspace, enclosure.place: workspace})
        self._editor = Editor(trial, producer, self.files)
        self._shells: dict[str | None, AgentShell] = defaultdict(lambda: AgentShell(enclosure, producer, stop))
        # Keystrokes of a command that is not complete yet.
        self._typed = ""
        # The absolute paths of which the present call's record shows something that is not true here.
        self._contradicted: set[str] = set()

    def play(self, call: CallState) -> Played:
        self._contradicted = set()
        played = self._play(call)
        return replace(played, contradicted=tuple(filter(None, map(self._inside, self._contradicted))))

    def _inside(self, path: str) -> str | None:
        path = posixpath.normpath(path)
        tops = (f"{self._root}/", f"{self._enclosure.place}/")
        return next((path.removeprefix(top) for top in tops if path.startswith(top)), None)

    def _play(self, call: CallState) -> Played:
        if not is_carried_out(self._trial, call):
            return Played(divergence=self._unplayed_difference(call))
        results = []
        try:
            for edits, group in groupby(call.call.actions, lambda action: isinstance(action, FileAction)):
                if edits:
                    self._apply(call, [action for action in group if isinstance(action, FileAction)])
                    continue
                for action in group:
                    if isinstance(action, Shell | Code):
                        results.append(self._run(call, action))
                    elif isinstance(action, Other):
                        raise EditError(f"a part of the {call.call.tool} call cannot be replayed")
        except (EditError, OSError, UnicodeError) as error:
            why = f"{call.call.tool}: {error.strerror}" if isinstance(error, OSError) else str(error)
            return Played(Completed("error" if results or _edits(call) else "refused", None, why), why)
        if not results:
            return Played(Completed("ok", None, self._trial.text(call.result.output) if call.result else ""))
        deciding = next((done for done in results if done.status != "ok"), results[-1])
        done = replace(deciding, output="".join(done.output for done in results))
        return Played(done, difference(self._trial, call, done))

    def _unplayed_difference(self, call: CallState) -> str | None:
        if call.result is None or call.result.status == "refused":
            return None
        for action in call.call.actions or (Other(),):
            if isinstance(action, Other):
                return f"the tool {call.call.tool} cannot be replayed"
            shows_file = call.result.status == "ok" and _VIEWER.search(call.call.tool.lower())
            if isinstance(action, Read) and action.path and shows_file:
                with suppress(EditError, OSError):
                    return self._read_difference(call, action.path, self._trial.text(call.result.output))
        return None

    def _read_difference(self, call: CallState, name: str, output: str) -> str | None:
        path = self._absolute(self._shells[call.call.agent].folder, name)
        if self._inside(path) is None:
            return None
        if not self.files.exists(path):
            return f"{name} does not exist" if "read" in call.call.tool.lower() else None
        if len(call.call.actions) > 1 or (line := first_wrong_line(path, self.files.read(path), output)) is None:
            return None
        self._contradicted.add(path)
        return f"line {line} of {name} is not as the log shows it"

    def _apply(self, call: CallState, actions: list[FileAction]) -> None:
        shell = self._shells[call.call.agent]
        workdir = as_dict(self._trial.text(call.call.arguments)).get("workdir")
        shell.begin_call(workdir if isinstance(workdir, str) else None)
        try:
            self._editor.apply(call, actions, lambda path: self._absolute(shell.folder, path))
        except (EditError, OSError):
            if call.result and call.result.status == "ok":
                self._contradicted |= {self._absolute(shell.folder, each.path) for each in actions if _is_stated(each)}
            raise

    def _run(self, call: CallState, action: Shell | Code) -> Completed:
        shell, timeout = self._shells[call.call.agent], time_allowed(self._trial, call, self._enclosure.sandbox.timeout)
        if isinstance(action, Code):
            interpreter = _INTERPRETERS.get(action.language.lower())
            if interpreter is None:
                raise EditError(f"{action.language} code cannot be replayed")
            return self._enclosure.run(
                [*interpreter, self._trial.text(action.source)], timeout=timeout, stop=self._stop
            )
        command = command_of(self._trial, action)
        if action.typed:
            if call.call.tool not in _TERMINAL_TOOLS:
                raise EditError("input to a running process cannot be replayed")
            command = self._once_complete(command)
        if not command.strip():
            return Completed("unknown", None, "")
        shell.begin_call(action.cwd and self._absolute(self._root, action.cwd))
        return self._run_with_patches(shell, command, timeout)

    def _once_complete(self, keys: str) -> str:
        """A command can be typed in several calls, as a here-document is."""
        if not self._typed and _KEY_NAME.fullmatch(keys.strip()):
            return ""
        text = self._typed + ("\n" if keys == "Enter" else keys)
        is_open = any(f"\n{start[1]}\n" not in text[start.end() :] + "\n" for start in _HEREDOC.finditer(text))
        self._typed = text if is_open and keys != "C-c" else ""
        return "" if is_open else text

    def _run_with_patches(self, shell: AgentShell, command: str, timeout: float) -> Completed:
        output = ""
        while patch := _PATCH_COMMAND.search(command):
            before, command = command[: patch.start()].rstrip(), command[patch.end() :]
            if before:
                done = shell.run(before.removesuffix("&&"), timeout, more_follows=True)
                output += done.output
                if done.status != "ok" and before.endswith("&&"):
                    return replace(done, output=output)
            try:
                text = patch["heredoc"] or shlex.split(patch["quoted"])[0]
                self._editor.apply_patch(text, lambda path: self._absolute(shell.folder, path))
            except (EditError, OSError, ValueError) as error:
                return Completed("error", 1, f"{output}apply_patch: {error}\n")
            output += "Success. The patch was applied.\n"
        done = shell.run(command, timeout) if command.strip() else Completed("ok", 0, "")
        return replace(done, output=output + done.output)

    def _absolute(self, folder: str, path: str) -> str:
        if path[1:3] in (":\\", ":/"):
            path = ("/" + path.replace("\\", "/")).replace(self._root, self._enclosure.place, 1)
        return posixpath.join(folder, path)


def _edits(call: CallState) -> bool:
    return any(isinstance(action, FileAction) for action in call.call.actions)


def _is_stated(action: FileAction) -> bool:
    """Whether the log itself shows what it did to the file."""
    return isinstance(action, Edit) and bool(action.old) and action.new is not None
