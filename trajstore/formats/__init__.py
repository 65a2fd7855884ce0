"""Readers of other tools' logs. The names here are public: a plug-in builds its format from them."""

from importlib import import_module

# Hooks import the tool map through this package, so the builder is loaded on first use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from trajstore.formats.builder.contract import Format, Log, LogError, Outcome, ParsedTrial
    from trajstore.formats.builder.conversation import Conversation
    from trajstore_schemas.base import Usage
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "conversation" if name in ("Conversation", "Usage") else "contract"
        return getattr(import_module(f"{__name__}.builder.{module}"), name)


__all__ = ["Conversation", "Format", "Log", "LogError", "Outcome", "ParsedTrial", "Usage"]
