"""Reading the files that people write: JSON, TOML or YAML, checked by a pydantic model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from trajstore.base.errors import TrajstoreError

if TYPE_CHECKING:
    from pydantic import BaseModel

MAX_BYTES = 5_000_000
# What editors, PowerShell and Excel write. Odd characters are no reason to refuse a file.
_ENCODINGS, _ANY_MESS = ["utf_8", "utf_16", "cp1252"], 100

_Model = TypeVar("_Model", bound="BaseModel")


def load_model(path: Path, model: type[_Model]) -> _Model:
    return validate(path, read_data(path), model)


def read_data(path: Path) -> Any:
    parse = _PARSERS.get(path.suffix.lower())
    if parse is None:
        raise TrajstoreError(f"{path}: the name must end in .json, .toml or .yaml.")
    text = read_text(path)
    try:
        return parse(text)
    except (ValueError, RecursionError) as error:
        raise TrajstoreError(f"{path}: not valid {path.suffix[1:].upper()}: {' '.join(str(error).split())}") from None


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise TrajstoreError(f"{path}: {error.strerror}.") from None
    if len(content) > limit:
        raise TrajstoreError(f"{path}: larger than the limit of {limit // 1_000_000} MB.")
    text = text_from(content)
    if text is None:
        raise TrajstoreError(f"{path}: not text in a known encoding. Save it as UTF-8.")
    return text


def text_from(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    text = from_bytes(content, threshold=_ANY_MESS, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    return None if text is None else str(text)


def validate(path: Path, data: Any, model: type[_Model]) -> _Model:
    from pydantic import ValidationError

    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, fault["loc"])) or "the top level"
            cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
            faults.append(f"{key}: {cause}")
        raise TrajstoreError(f"{path}: {'; '.join(faults)}") from None


def _json(text: str) -> Any:
    import json

    return json.loads(text)


def _toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _yaml(text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(error) from None


_PARSERS = {".json": _json, ".toml": _toml, ".yaml": _yaml, ".yml": _yaml}
