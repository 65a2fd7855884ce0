"""`trajstore hook run`. Whatever goes wrong in here, the agent goes on."""

import gc
import os
import re
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from trajstore.integrations.hooks import AGENTS
from trajstore.integrations.hooks.fault_log import OVERDUE, note_fault

# Under the timeout that `hook install` gives the agent, so that the gap is marked before the agent ends the hook.
DEADLINE_SECONDS = 30.0
_QUICK_FAULT_SECONDS = 2.0


def run_hook(arguments: Sequence[str]) -> int:
    """Ends the process, or returns 1 for a wrong call. The status is never 2, which tells an agent to block."""
    names = [word for word in arguments if word != "--gate"]
    if len(names) != 1 or names[0] not in AGENTS:
        print(f"trajstore: usage: trajstore hook run {{{','.join(AGENTS)}}} [--gate]", file=sys.stderr)
        return 1
    # Collecting garbage and taking the interpreter down would cost this brief process a third of its time.
    gc.disable()
    hook = _Hook(names[0])
    threading.Timer(_deadline(), hook.give_up).start()
    try:
        hook.run(gate="--gate" in arguments)
    finally:
        os._exit(0)


class _Hook:
    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._input = b""

    def run(self, gate: bool) -> None:
        began = time.monotonic()
        try:
            self._input = sys.stdin.buffer.read()
            from trajstore.integrations.hooks.handling import handle

            sys.stdout.buffer.write(handle(self._agent, self._input, gate))
            sys.stdout.flush()
        except (Exception, KeyboardInterrupt) as error:
            session = self._fault(f"{type(error).__name__}: {error}")
            # Otherwise the conversation's next hook marks the gap.
            if session and time.monotonic() - began < _QUICK_FAULT_SECONDS:
                with suppress(Exception):
                    from trajstore.integrations.hooks.agent_session import mark_gaps

                    mark_gaps(self._agent, session)

    def give_up(self) -> None:
        try:
            self._fault(f"{OVERDUE} {_deadline():g} s")
        finally:
            os._exit(0)

    def _fault(self, cause: str) -> str | None:
        session = self._field(b"session_id")
        note_fault(self._agent, session, self._field(b"hook_event_name") or "unreadable", cause)
        return session

    def _field(self, name: bytes) -> str | None:
        """Also from input that is cut off."""
        found = re.search(rb'"%s"\s*:\s*"([^"\\]+)"' % name, self._input)
        return found[1].decode(errors="replace") if found else None


def _deadline() -> float:
    with suppress(KeyError, ValueError):
        if 0 < (seconds := float(os.environ["TRAJSTORE_HOOK_SECONDS"])) < threading.TIMEOUT_MAX:
            return seconds
    return DEADLINE_SECONDS
