"""Applies the effects that only concern files. `at` turns a path as written into the path of a file."""

from collections.abc import Callable

from trajstore_replay.log import roles
from trajstore_replay.revisions.files import Files
from trajstore_replay.revisions.repository import Repository
from trajstore_replay.revisions.versions import digest, known, produced
from trajstore_replay.shell.effects import Alter, Copy, PartialChange, Patch, Put, replacement
from trajstore_replay.shell.patches import read_diff
from trajstore_replay.shell.scripts import Script, paths_named, replacements
from trajstore_schemas import actions
from trajstore_schemas.base import Text

Resolver = Callable[[str], str]
FileAction = actions.Write | actions.Edit | actions.Undo | actions.Delete


def tool_edit(files: Files, action: FileAction, text: Callable[[Text], str], unique: str, path: str) -> None:
    """`unique` stands for text that the log does not hold."""
    if isinstance(action, actions.Write):
        if action.content is None:
            files.set(path, produced(f"write {unique}"))
        else:
            files.write(path, text(action.content))
    elif isinstance(action, actions.Undo):
        files.undo(path)
    elif isinstance(action, actions.Delete):
        files.read(path)
        files.set(path, None)
    elif action.old is not None and action.new is not None:
        files.edit(path, replacement(text(action.old), text(action.new), action.everywhere))
    else:
        new = None if action.new is None else text(action.new)
        inserts = action.lines is not None and action.lines[1] < action.lines[0]
        key = f"{action.lines} {unique if new is None else new}"
        files.edit(path, PartialChange(key, "" if inserts else None, new, action.lines))


def put(files: Files, effect: Put, path: str, unique: str) -> None:
    """The same command may put out something else each time, so `unique` stands for what it did."""
    if not effect.append or not (files.now.get(path) or (path not in files.now and _was_there(files, path, effect))):
        if effect.text is None:
            files.set(path, produced(effect.key, unique))
        else:
            files.write(path, effect.text)
    elif effect.text != "":
        files.edit(path, PartialChange(f"append {effect.text or effect.key}", "", effect.text, appends=True))


def _was_there(files: Files, path: str, effect: Put) -> bool:
    """Appending says nothing certain about that, but people append to source and start logs."""
    return bool(files.initial(path)) or (effect.text != "" and effect.text is not None and not roles.is_leftover(path))


def alter(files: Files, effect: Alter, target: str) -> None:
    for path in files.matching(target) or ([] if "*" in target else [target]):
        for edit in effect.edits if files.read(path) else ():
            files.edit(path, edit)


def copy(files: Files, effect: Copy, source: str, target: str) -> None:
    may_be_folder = target not in files.now and "." in roles.name_of(source) and "." not in roles.name_of(target)
    if may_be_folder and any(path.startswith(target + "/") for path in (*files.now, *files.existing)):
        target = f"{target}/{roles.name_of(source)}"
    if source == target:
        return
    for path in files.matching(source) or ([] if "*" in source or effect.recursive else [source]):
        version, as_of = files.read(path), files.clock
        if path in files.origins and path not in files.existing:
            as_of = files.origins[path][1]
        if "*" in source:
            copied = f"{target.removesuffix(roles.name_of(source)).rstrip('/')}/{roles.name_of(path)}"
        else:
            copied = f"{target}/{path}" if source == "." else target + path[len(source) :]
        if version is not None or effect.recursive:
            files.set(copied := copied.removeprefix("./"), version, as_of)
            files.origins[copied] = path, as_of
        if effect.move:
            files.set(path, None, files.clock)
    if effect.recursive:
        files.origins[target] = source, files.clock


def patch(repository: Repository, effect: Patch, at: Resolver) -> bool:
    """False if the log does not show what results."""
    files = repository.files
    stored = files.now.get(at(effect.file)) if effect.file else None
    if stored and (saved := repository.diffs.get(stored.key)):
        start, end = (saved.after, saved.before) if effect.reverse else (saved.before, saved.after)
        fits = all(files.current(path) == version for path, version in start.items())
        for path, version in end.items():
            files.set(path, version, saved.clock)
        return fits and not saved.clock and not saved.unseen
    diffs = read_diff(effect.text or (stored and stored.text) or "")
    for name, diff in diffs.items():
        path = at(effect.target or name)
        hunks = [(new, old) for old, new in diff.hunks] if effect.reverse else diff.hunks
        created, deleted = (diff.deleted, diff.created) if effect.reverse else (diff.created, diff.deleted)
        if created:
            files.set(path, known("".join(new for _, new in hunks)))
        elif deleted:
            files.read(path)
            files.set(path, None)
        else:
            for old, new in hunks:
                files.edit(path, replacement(old, new))
    return bool(diffs)


def script_targets(files: Files, script: Script, source: str, given: tuple[str, ...], at: Resolver) -> tuple[str, ...]:
    """The paths that a script writes. `given` are its arguments, as paths."""
    targets = [at(path) for path in script.writes]
    if script.writes_argument:
        targets += given[-1:]
    elif script.writes_elsewhere and (script.rewrites or script.only_handles_files):
        named = [*map(at, paths_named(source)), *given]
        likely = [path for path in named if files.current(path)]
        targets += likely or [path for path in named if roles.is_source(path) and "/" in path]
    return tuple(dict.fromkeys(targets))


def script_writes(files: Files, script: Script, source: str, given: tuple[str, ...], targets: tuple[str, ...]) -> None:
    edits = replacements(source) if script.rewrites and len(targets) == 1 else ()
    # A script that is typed in again, with other comments, makes the same edit.
    key = digest(*(line for line in source.split("\n") if line.strip()[:1] not in "#"), *given)
    for path in targets:
        is_there = files.current(path) or edits or (roles.is_source(path) and script.only_handles_files)
        if is_there and (script.rewrites or script.appends):
            alter(files, Alter(path, edits or (PartialChange(key, script=source),)), path)
        else:
            files.set(path, produced(key, path))
