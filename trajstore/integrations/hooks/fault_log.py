"""What a hook leaves behind when it fails. It needs neither the store nor any other package."""

import os
import sys
import time
from contextlib import suppress
from hashlib import sha256

from trajstore.base.system import data_folder, open_private

OVERDUE = "it was not done after"

_LOG_BYTES = 1_000_000


def fault_log() -> str:
    return os.path.join(data_folder(), "hook-faults.log")


def conversation_file(agent: str, session: str, ending: str) -> str:
    """For what the hooks of one conversation tell each other."""
    name = f"{agent}\0{session}\0{os.environ.get('TRAJSTORE_DB', '')}".encode(errors="backslashreplace")
    return os.path.join(data_folder(), "conversations", f"{sha256(name).hexdigest()[:24]}.{ending}")


def note_fault(agent: str, session: str | None, event: str, cause: str) -> None:
    """Logs it, and leaves word for the conversation's next hook, which marks the gap."""
    fault = f"the {event} hook failed: {' '.join(cause.split())[:500].rstrip('.')}"
    if session is not None:
        _add_line(conversation_file(agent, session, "missed"), fault)
    with suppress(OSError):
        if os.path.getsize(fault_log()) > _LOG_BYTES:
            os.replace(fault_log(), fault_log() + ".old")
    _add_line(fault_log(), f"{time.strftime('%Y-%m-%d %H:%M:%S')} {agent} {session or '-'}: {fault}")
    with suppress(OSError, ValueError):
        print(f"trajstore: {fault}", file=sys.stderr, flush=True)


def _add_line(path: str, line: str) -> None:
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        with open(path, "a", encoding="utf-8", errors="backslashreplace", opener=open_private) as file:
            file.write(line + "\n")
