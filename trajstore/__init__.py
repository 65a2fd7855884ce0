"""Record, replay and verify the runs of LLM agents."""

from trajstore.base.errors import DamagedStoreError, TrajstoreError
from trajstore.base.version import __version__

# The command line imports this package too, so the API is loaded on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from trajstore.api.writing import Completed, Judgement, Store, ToolCall, Trial, current, open
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'trajstore' has no attribute {name!r}")
        import trajstore.api.writing

        return getattr(trajstore.api.writing, name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Completed",
    "DamagedStoreError",
    "Judgement",
    "Store",
    "ToolCall",
    "TrajstoreError",
    "Trial",
    "__version__",
    "current",
    "open",
]
