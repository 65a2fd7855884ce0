"""Masks every string of a stored event and every blob that it names, and keeps the event's references sound.

It works on plain JSON, so it also covers kinds and fields that this release does not know.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from trajstore.base.home import without_home
from trajstore.store.database import Database
from trajstore.store.packing import compress
from trajstore.store.reading import Blobs
from trajstore_replay.log.fold import changes_of
from trajstore_replay.log.hashing import blob_hash
from trajstore_replay.log.tree import Tree
from trajstore_replay.text.masked_names import MaskedNames
from trajstore_replay.text.secrets import MASK, Masker
from trajstore_schemas.codec import KnownEvent, utf8
from trajstore_schemas.custody import Derived
from trajstore_schemas.events import Change, Snapshot
from trajstore_schemas.provenance import Imported, Reported

_HASH = re.compile(r"[0-9a-f]{16,64}(-\d+)?")
_JSON_START = re.compile(r"\ufeff?\s*[{\[]")
_JSON_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
# Latin letters in UTF-16 of either byte order, wherever in a file they lie.
_WIDE_LETTERS = re.compile(rb"[^\0](?:\0[^\0]){3,}")
# Fields that hold a hash or an id of ours.
_REFERENCES = frozenset(
    "blob revision before after trial supersedes sha256 parts lineage id label replaces also_replaces continues".split()  # noqa: SIM905
)
# Names that must stay apart even when their masked forms are equal: within one stream, and in the whole store.
_LOCAL_NAMES = frozenset({"path", "id", "call", "parent", "within"})
_SHARED_NAMES = frozenset({"task", "run", "reviewer", "cause", "more_causes", "name", "reply", "session", "outcomes"})
_GLOBS = frozenset({"allowed_files", "ignore"})
# Their keys and values are the user's own.
_FREE = frozenset({"config", "tags"})


def _vocabulary(shape: inspect.Type) -> Iterator[object]:
    """The format's own words: field names, kinds and fixed values."""
    if isinstance(shape, inspect.StructType):
        yield from (shape.tag_field, shape.tag)
        for field in shape.fields:
            yield field.name
            yield from _vocabulary(field.type)
    elif isinstance(shape, inspect.LiteralType):
        yield from shape.values
    elif isinstance(shape, inspect.UnionType):
        for member in shape.types:
            yield from _vocabulary(member)
    elif isinstance(shape, inspect.VarTupleType):
        yield from _vocabulary(shape.item_type)
    elif isinstance(shape, inspect.DictType):
        yield from _vocabulary(shape.value_type)


_WORDS = frozenset(_vocabulary(inspect.type_info(KnownEvent)))


class EventMasker:
    """Writes the blobs of the masked events to the target as it goes. With no target, it only counts."""

    def __init__(self, masker: Masker, source: Database, target: Database | None) -> None:
        self.count = 0
        self.renamed_files = 0
        self._masker, self._source, self._target = masker, source, target
        self._read_blob = Blobs(source)
        # digest -> its masked blob's digest, and how much was masked in it
        self._blobs: dict[str, tuple[str, int]] = {}
        self._shared_names = MaskedNames()
        self.begin_trial()

    def begin_trial(self) -> None:
        self._local_names, self._tree = MaskedNames(), Tree()
        # A revision covers the files' names, so masking a name gives a new one.
        self._revisions: dict[str, str] = {}
        self._renamed: set[str] = set()

    def body(self, body: bytes, event: object) -> bytes:
        """The very same bytes when nothing in them has to change."""
        if isinstance(event, Derived):
            return body
        plain = msgspec.json.decode(body)
        if isinstance(event, Snapshot):
            changes = self._changes(event)
            masked = self._value({key: value for key, value in plain.items() if key != "changes"}, "")
            masked |= {"changes": changes} if "changes" in plain else {}
        else:
            masked = self._value(plain, "")
        # Older releases recorded the whole path. It is no secret, so it is not counted.
        if isinstance(event, Imported | Reported):
            masked["path"] = without_home(masked["path"])
        return body if masked == plain else msgspec.json.encode(masked)

    def _value(self, value: Any, field: str) -> Any:
        if field in _FREE:
            return self._free(value)
        if isinstance(value, list):
            return [self._value(item, field) for item in value]
        if isinstance(value, dict):
            return {
                self._string(key, "outcomes"): self._value(item, "" if field in ("outcomes", "criteria") else key)
                for key, item in value.items()
            }
        return self._string(value, field) if isinstance(value, str) else value

    def _string(self, text: str, field: str) -> str:
        if text in _WORDS:
            return text
        if field in _REFERENCES and _HASH.fullmatch(text):
            is_stored = field == "blob" and (text in self._blobs or self._source.has_blob(text))
            return self._blob(text) if is_stored else self._revisions.get(text, text)
        masked = self._text(text)
        if field in _GLOBS and masked != text and any(sign in text for sign in "*?["):
            return masked.replace(MASK, f"\\{MASK[:-1]}\\]")
        names = self._local_names if field in _LOCAL_NAMES else self._shared_names if field in _SHARED_NAMES else None
        return names.apart(text, masked) if names else masked

    def _free(self, value: Any) -> Any:
        if isinstance(value, dict):
            names = MaskedNames()
            return {names.apart(key, self._text(key)): self._free(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._free(item) for item in value]
        if type(value) is int:
            masked = self._text(str(value))
            return value if masked == str(value) else masked
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        # In JSON the strings come first, to keep it valid. Elsewhere a secret can span several, as a key in code does.
        if _JSON_START.match(text):
            return self._plain(self._within_json(text))
        return self._within_json(self._plain(text))

    def _plain(self, text: str) -> str:
        masked, count = self._masker.text(text)
        self.count += count
        return masked

    def _within_json(self, text: str) -> str:
        """In a tool's arguments, a JSON file or a log's line, escapes can hide a secret from its pattern."""
        if "\\" not in text:
            return text

        def mask(literal: re.Match[str]) -> str:
            try:
                inner = json.loads(literal[0]) if "\\" in literal[0] else ""
            except ValueError:
                return literal[0]
            masked = self._text(inner)
            return literal[0] if masked == inner else utf8(json.dumps(masked, ensure_ascii=False)).decode()

        return _JSON_STRING.sub(mask, text)

    def _blob(self, digest: str) -> str:
        if digest in self._blobs:
            self.count += self._blobs[digest][1]
            return self._blobs[digest][0]
        before, original = self.count, self._read_blob(digest)
        content = self._text(original.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if b"\0" in content or content.startswith(_UTF16_MARKS):
            content = self._within_utf16(content)
        self._blobs[digest] = (self._store(content), self.count - before)
        return self._blobs[digest][0]

    def _within_utf16(self, content: bytes) -> bytes:
        if content.startswith(_UTF16_MARKS):
            with suppress(UnicodeDecodeError):
                text = content.decode("utf-16")
                masked = self._text(text)
                content = content if masked == text else masked.encode("utf-16")
        # A file can lack the mark, be cut, or have had text appended in another encoding.
        return _WIDE_LETTERS.sub(self._wide_letters, content)

    def _wide_letters(self, found: re.Match[bytes]) -> bytes:
        return "\0".join(self._text(found[0][::2].decode("latin-1"))).encode("latin-1", "replace")

    def _store(self, content: bytes) -> str:
        digest = blob_hash(content)
        if self._target:
            self._target.put_blobs({digest: compress(content)})
        return digest

    def _changes(self, snapshot: Snapshot) -> Any:
        changes = [self._change(change) for change in changes_of(snapshot, self._read_blob)]
        self._revisions[snapshot.revision] = self._tree.apply(changes)
        listing = msgspec.json.encode(changes)
        return msgspec.json.decode(listing) if isinstance(snapshot.changes, tuple) else {"blob": self._store(listing)}

    def _change(self, change: Change) -> Change:
        path = self._local_names.apart(change.path, self._text(change.path))
        if path != change.path and change.path not in self._renamed:
            self._renamed.add(change.path)
            self.renamed_files += 1
        if change.digest is None or change.withheld:
            return replace(change, path=path)
        stored = self._blob(change.masked or change.digest)
        # A renamed file is marked too, so that `checkout` names it and `rerun` does not claim to be exact.
        untouched = stored == change.digest and path == change.path and not change.masked
        return replace(change, path=path, masked=None if untouched else stored)
