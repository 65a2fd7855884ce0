"""Record, replay and verify the runs of LLM agents."""

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.base.version import __version__

# The command line imports this package too, so the API is loaded on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from trajstore.api.reading import CallView, Reader, StepView, StoredTrial, read
    from trajstore.api.writing import Completed, Judgement, Store, ToolCall, Trial, current, open
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'trajstore' has no attribute {name!r}")
        from importlib import import_module

        reads = name in ("CallView", "Reader", "StepView", "StoredTrial", "read")
        return getattr(import_module(f"trajstore.api.{'reading' if reads else 'writing'}"), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "CallView",
    "Completed",
    "DamagedStoreError",
    "Judgement",
    "Reader",
    "StepView",
    "Store",
    "StoredTrial",
    "ToolCall",
    "TrajstoreError",
    "Trial",
    "__version__",
    "current",
    "open",
    "read",
]
