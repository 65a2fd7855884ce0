"""Tells the files that the agent delivers from its scratch files."""

import re
from collections.abc import Callable, Collection

from trajstore_replay.log import roles
from trajstore_replay.revisions.places import is_by_product
from trajstore_replay.revisions.trail import Trail
from trajstore_replay.revisions.walk import Walk
from trajstore_replay.shell.scripts import Script
from trajstore_replay.text.patterns import deferred

_MAX_FILES = 300
# Nothing names these, and yet they change how every test runs.
_LOADED_BY_NAME = deferred(r"(?:tests?/(?:.+/)?)?conftest\.py|sitecustomize\.py|pytest\.ini|\.env")
_SAVED_OUTPUT = deferred(r"(?!requirements|constraints)[^./]+(?:\.txt|\.out)?")
_ASKS_TO_WRITE = deferred(
    r"(?i)\b(?:save|write|put|output|create|store|place|generate|produce)\b[^./\n]{0,80}?[ `'\"](/[\w./-]{1,200}\.\w+)"
)


def scratch_files(
    walk: Walk, written: Collection[str], created: set[str], text_at_end: Callable[[str], str | None]
) -> set[str]:
    """Only a file that the agent `created` can be scratch. `text_at_end` is None for a file that is gone."""
    trail = walk.trail
    run = {ran.file for ran in walk.runs if ran.file} | {ran.within for ran in walk.runs}
    by_products = {
        path for ran in walk.runs if ran.script for path in ran.wrote if _is_by_product(path, ran.script)
    } | {path for path in trail.captures if _SAVED_OUTPUT.fullmatch(path)}
    texts = {path: text for path in written if (text := text_at_end(path)) is not None}
    asked_for = {path for path in created & texts.keys() if is_named(path, trail.goal) and not roles.is_leftover(path)}
    edits_project = any(path not in created and not roles.is_document(path) for path in written)
    if edits_project and trail.submission:
        # An issue's text often names the reporter's own example files.
        asked_for = {path for path in asked_for if path in trail.submission and not roles.looks_like_scratch(path)}

    def was_in_project(path: str) -> bool:
        """That a file is gone does not show that it was scratch, if it lay among the project's own."""
        folder = path.rpartition("/")[0]
        tried_out = (
            path in run or path in by_products or not trail.own.isdisjoint((path, folder, path.partition("/")[0]))
        )
        named_so = roles.is_test(path) or is_by_product(path) or roles.looks_like_scratch(roles.name_of(path))
        return bool(folder) and path[0] not in "/~" and not (tried_out or named_so or roles.is_throwaway(path))

    def is_scratch(path: str) -> bool:
        if _LOADED_BY_NAME.fullmatch(path):
            return False
        if trail.places.copy_of(path):
            return True
        if path not in texts and not trail.submission and was_in_project(path):
            return False
        if not texts and not edits_project and roles.is_source(path) and path not in run:
            # Nothing is left, so the work itself is among what was removed.
            return roles.looks_like_scratch(path) or roles.is_test(path)
        if path not in texts or roles.is_leftover(path) or (trail.submission and path not in trail.submission):
            return True
        if path in by_products and (edits_project or "." not in path):
            return True
        if path in run and "/" not in path:
            return edits_project or bool(asked_for) or roles.looks_like_scratch(path)
        if edits_project and path.startswith("/") and roles.is_source(path):
            return True
        if asked_for and not edits_project and not roles.is_source(path) and not path.startswith("/"):
            return True
        name = roles.name_of(path) if path.startswith(("/", "~")) and not path.startswith("/etc/") else path
        # The work may be an edit whose files the log does not name.
        beside_unseen_work = roles.is_throwaway(name) and any(doubt.paths for doubt in trail.doubts)
        return roles.looks_like_scratch(name) and (edits_project or len(texts) > 1 or beside_unseen_work)

    scratch = {path for path in created - asked_for if is_scratch(path)}
    delivered = [path for path in texts if path not in scratch and not roles.is_document(path)]
    for user in delivered:
        if len(delivered) + len(scratch) < _MAX_FILES:
            used = {path for path in scratch if uses(user, texts[user], path)}
            scratch -= used
            delivered += [path for path in used if path in texts]
    return scratch


def _is_by_product(path: str, script: Script) -> bool:
    """Data that a script leaves as it tries something out, unlike a file that it is there to write."""
    aimed = script.only_handles_files and not script.executes and "/" in path
    return not (aimed or roles.is_source(path) or roles.is_settings(path))


def outputs_asked_for(trail: Trail) -> set[str]:
    """The paths that a task with no diff to submit says to write."""
    paths = [] if trail.submission else _ASKS_TO_WRITE.findall(trail.goal[:5_000])
    return {trail.places.resolve(".", path) for path in paths}


def is_named(path: str, text: str) -> bool:
    name = roles.name_of(path)
    if "." not in name:
        name = "/" + name
    return name in text and bool(re.search(rf"(?:(?<![\w-])|(?=/)){re.escape(name)}(?![\w-])", text))


def uses(user: str, text: str, path: str) -> bool:
    stem = roles.stem_of(path)
    if stem not in text or roles.is_leftover(path):
        return False
    if not roles.is_source(path):
        return is_named(path, text)
    folder = path.rpartition("/")[0]
    if folder not in ("", user.rpartition("/")[0]) and roles.name_of(folder) not in text:
        return False
    loads = r"^[ \t]*(?:from|import|use|mod|source|#include)\b[^\n]{0,200}?|require\w*[ (][^\n]{0,200}?"
    return stem != "__init__" and bool(re.search(rf"(?:{loads})(?<![\w-]){re.escape(stem)}(?![\w-])", text, re.M))
