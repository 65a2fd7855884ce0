"""An agent's shell. Every command gets a new process, which is handed what the producer's shell would have kept."""

import os
import posixpath
import re
import shlex
from threading import Event

from msgspec.structs import replace

from trajstore.execution.replaying.producers import Producer
from trajstore.execution.sandbox import Enclosure
from trajstore.workspace.process import Completed

# The state travels in the output, since a container may keep no file but the workspace's.
# $1 restores the earlier state, $2 is the command, and $3 marks off the new state.
_KEEPING = r"""
__state=$1 __command=$2 __mark=$3; set --; exec 97>&1
for __name in $(compgen -v); do printf -v "__was_$__name" %s "${!__name}"; done
__report() {
  printf '%s%s\n' "$__mark" "$PWD"
  for __name in $(compgen -v); do
    case $__name in
      __was_BASH*|__was_FUNCNAME) ;;
      __was_*) __name=${__name#__was_}; [ -n "${!__name+x}" ] || echo "unset $__name" ;;
      _|__*|BASH*|EPOCH*|FUNCNAME|HISTCMD|LINENO|PIPESTATUS|PWD|DIRSTACK|*RANDOM|SECONDS) ;;
      *) __was=__was_$__name; [ "${!__was+x}${!__was}" = "x${!__name}" ] || declare -p "$__name" ;;
    esac
  done
  unset -f __report; declare -f; alias; printf %s "$__mark"
}
trap '{ __status=$?; set +eux; unset IFS; __report >&97; } 2>/dev/null; exit $__status' EXIT
shopt -s expand_aliases; eval "$__state" 2>/dev/null
eval "$__command"
"""
# One argument of a process can hold 128 KiB.
_LARGEST_STATE = 100_000


class AgentShell:
    def __init__(self, enclosure: Enclosure, producer: Producer, stop: Event | None) -> None:
        self._enclosure, self._keeps, self._stop = enclosure, producer.shell_keeps, stop
        self._mark = f"<{os.urandom(12).hex()}>"
        self._variables = ""
        # Where it stands, as commands know the path.
        self.folder = enclosure.place

    def begin_call(self, cwd: str | None) -> None:
        """`cwd` is what the log says of the call's folder."""
        place = self._enclosure.place
        if self._keeps != "everything":
            self._variables = ""
        if self._keeps == "nothing" or (self._keeps == "folder" and not f"{self.folder}/".startswith(place + "/")):
            self.folder = place
        if cwd:
            self.folder = posixpath.join(place, cwd)

    def run(self, command: str, timeout: float | None, *, more_follows: bool = False) -> Completed:
        """With `more_follows`, the same call goes on in the state that this part leaves."""
        if self._keeps == "nothing" and not more_follows and not self._variables:
            return self._enclosure.run(command, self.folder, timeout=timeout, stop=self._stop)
        state = f"cd -- {shlex.quote(self.folder)}\n{self._variables}"
        argv = ["bash", "-c", _KEEPING, "bash", state, command, self._mark]
        done = self._enclosure.run(argv, timeout=timeout, stop=self._stop)
        kept = re.search(f"{self._mark}(.*?)\n(.*?){self._mark}", done.output, re.DOTALL)
        if kept is None:
            return done
        self.folder = kept[1] or self.folder
        if len(kept[2].encode()) <= _LARGEST_STATE:
            self._variables = kept[2]
        return replace(done, output=done.output[: kept.start()] + done.output[kept.end() :])
