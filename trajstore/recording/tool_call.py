"""One tool call of a live trial."""

import time
from collections.abc import Callable
from types import TracebackType
from typing import Self, TypeVar, cast, get_args

from msgspec.structs import replace

from trajstore.base.errors import TrajstoreError
from trajstore.recording.budget import require_amounts
from trajstore.recording.injected_faults import note_fault, pending_fault
from trajstore.recording.open_calls import OpenCalls
from trajstore.recording.recorder import Recorder
from trajstore_schemas.events import Call, Result, ResultStatus

_STATUSES = get_args(ResultStatus)
_Value = TypeVar("_Value")


async def finish_in_thread(work: Callable[[], _Value], on_cancel: Callable[[], None] = lambda: None) -> _Value:
    """A thread cannot be cancelled, so a cancelled task waits for it, and nothing is recorded behind its back."""
    import asyncio

    running = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        on_cancel()
        await running
        raise


class ToolCall:
    """Use it with `with` or `async with`. The workspace is looked at when the block begins and when it ends."""

    def __init__(self, recorder: Recorder, call: Call) -> None:
        self.id = call.id
        self._recorder = recorder
        self._tracker = OpenCalls(recorder)
        self._call = call
        self.check = self._tracker.required(call)
        self._result: Result | None = None
        self._left = False

    @property
    def status(self) -> ResultStatus | None:
        """The latest word on the call. After its block, this is what was recorded."""
        return self._result.status if self._result else None

    def result(
        self, status: str = "ok", output: str = "", *, exit_code: int | None = None, cost_usd: float | None = None
    ) -> None:
        """Says how the call ended: "ok", "error", "refused", "timed_out", "cancel_asked" or "cancel_confirmed".

        A lone text that names no status is the output of a call that went well. After "cancel_asked" the call
        stays open, also past its block, until another result is given.
        """
        require_amounts(cost_usd=cost_usd)
        if status not in _STATUSES:
            if output:
                raise TrajstoreError(f"{status!r} is not a call status. Use one of: {', '.join(_STATUSES)}.")
            status, output = "error" if exit_code else "ok", status
        if self._left and not self._tracker.open:
            raise TrajstoreError(f"the call of {self._call.tool} has already ended, so it takes no further result.")
        self._result = Result(self.id, cast(ResultStatus, status), str(output), exit_code, cost_usd, time.time())
        if status == "cancel_asked":
            self._recorder.append(self._result)
        elif self._left:
            self._tracker.finish(self._result)

    def __enter__(self) -> Self:
        self._tracker.begin(replace(self._call, time=time.time()))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._result is None:
            if error is None:
                self.result("unknown")
            elif isinstance(error, Exception):
                self.result("error", f"{type(error).__name__}: {error}")
            else:
                # An interrupt or a cancelled task ends our wait, which does not prove that the work has stopped.
                self.result("cancel_asked")
        if self._is_cancelled_by_fault():
            note_fault(self._recorder)
            self.result("cancel_asked")
        self._left = True
        if self._result is not None and self._result.status != "cancel_asked":
            self._tracker.finish(self._result)

    async def __aenter__(self) -> Self:
        import asyncio

        try:
            return await finish_in_thread(self.__enter__)
        except asyncio.CancelledError:
            # The call is stored, and its block will never run.
            self.result("cancel_confirmed")
            await self.__aexit__(None, None, None)
            raise

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        await finish_in_thread(lambda: self.__exit__(kind, error, traceback))

    def _is_cancelled_by_fault(self) -> bool:
        may_be = self._call.may_write and self.status != "cancel_asked"
        if not may_be or pending_fault(self._recorder) != "cancel_unconfirmed":
            return False
        return self._recorder.observe(call=self.id) != self._tracker.open[self.id].before
