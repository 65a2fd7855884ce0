"""Applies the effects that only concern files. `at` turns a path as written into the path of a file."""

from collections.abc import Callable

from trajstore_replay.log import roles
from trajstore_replay.revisions.versions import Files, Version, digest, edited, known, original, produced
from trajstore_replay.shell.effects import Alter, Copy, Git, PartialChange, Patch, Put, Remove, replacement
from trajstore_replay.shell.patches import read_diff
from trajstore_replay.shell.scripts import Script, paths_named, replacements
from trajstore_schemas import actions
from trajstore_schemas.base import Text

Resolver = Callable[[str], str]
FileAction = actions.Write | actions.Edit | actions.Undo | actions.Delete


def tool_edit(files: Files, action: FileAction, text: Callable[[Text], str], unique: str, at: Resolver) -> None:
    """`unique` stands for text that the log does not hold."""
    path = at(action.path)
    if isinstance(action, actions.Write):
        files.set(path, produced(f"write {unique}") if action.content is None else known(text(action.content)))
    elif isinstance(action, actions.Undo):
        files.undo(path)
    elif isinstance(action, actions.Delete):
        files.read(path)
        files.set(path, None)
    else:
        new = None if action.new is None else text(action.new)
        if action.old is not None and new is not None:
            edit = replacement(text(action.old), new, action.everywhere)
        else:
            inserts = action.lines is not None and action.lines[1] < action.lines[0]
            edit = PartialChange(
                f"{action.lines} {unique if new is None else new}", "" if inserts else None, new, action.lines
            )
        files.set(path, edited(files.read(path) or original(path), edit))


def put(files: Files, effect: Put, at: Resolver) -> None:
    path = at(effect.path)
    if effect.append and (files.now.get(path) or (path not in files.now and _was_there(files, path, effect))):
        current = files.read(path)
        if current and current.text is not None and effect.text is not None and not current.edits:
            files.set(path, known(current.text + effect.text))
        elif current and effect.text != "":
            files.set(path, edited(current, PartialChange(f"append {effect.text or effect.key}", "", effect.text)))
    else:
        files.set(path, produced(effect.key) if effect.text is None else known(effect.text))


def _was_there(files: Files, path: str, effect: Put) -> bool:
    """Appending says nothing certain about that, but people append to source and start logs."""
    return path in files.existing or (effect.text != "" and effect.text is not None and not roles.is_leftover(path))


def alter(files: Files, effect: Alter, at: Resolver) -> None:
    target = at(effect.path)
    for path in files.matching(target) or [target]:
        version = files.read(path)
        if version is not None:
            for edit in effect.edits:
                version = edited(version, edit)
            files.set(path, version)


def remove(files: Files, effect: Remove, at: Resolver) -> None:
    target = at(effect.path)
    paths = files.matching(target)
    # A file that the log never showed is most often what some run left behind.
    if not paths and (effect.tracked or target in files.existing or _is_project_source(target)):
        files.existing.add(target)
        paths = [target]
    for path in paths:
        files.set(path, None)


def _is_project_source(path: str) -> bool:
    return (roles.is_source(path) or roles.is_settings(path)) and "*" not in path and not roles.looks_like_scratch(path)


def copy(files: Files, effect: Copy, at: Resolver) -> None:
    source, target = at(effect.source), at(effect.target)
    may_be_folder = target not in files.now and "." in roles.name_of(source) and "." not in roles.name_of(target)
    if may_be_folder and any(path.startswith(target + "/") for path in (*files.now, *files.existing)):
        target = f"{target}/{roles.name_of(source)}"
    inside = [] if "*" in source else files.matching(source)
    for path in inside or [source]:
        version = files.read(path)
        if version is not None and source != target:
            files.set(target + path[len(source) :], version)
            if effect.move:
                files.set(path, None)


def git(files: Files, effect: Git, at: Resolver) -> None:
    named = [path for pattern in effect.paths for path in files.matching(at(pattern))]
    paths = named if effect.paths else files.matching(".")
    match effect.verb:
        case "restore":
            # Git restores only what it tracks, so a file named here was there at the start.
            files.existing.update(
                at(path) for path in effect.paths if at(path) in named and at(path) not in files.index
            )
            _reset(files, [path for path in paths if files.tracked(path)], effect.thorough)
        case "stash":
            paths = [path for path in paths if effect.thorough or files.tracked(path)]
            files.stashes.append(
                {path: files.now[path] for path in paths if files.now[path] != files.in_git(path, True)}
            )
            _reset(files, paths, committed=True)
        case "pop" | "apply" if files.stashes:
            for path, version in (files.stashes.pop() if effect.verb == "pop" else files.stashes[-1]).items():
                files.set(path, version)
        case "add":
            files.index.update({path: files.now[path] for path in paths})
        case "commit":
            files.head.update(files.index)
        case "clean":
            for path in paths:
                if not files.tracked(path):
                    files.set(path, None)
        case "show" if effect.into:
            path = effect.paths[0].removeprefix("./")
            files.existing.add(path)
            files.set(at(effect.into), files.in_git(path, committed=True))
        case "diff" if effect.into:
            state = {path: files.now[path] for path in paths if files.tracked(path)}
            saved = produced("diff", *(version.key for version in state.values() if version))
            files.saved_diffs[saved.key] = state
            files.set(at(effect.into), saved)


def _reset(files: Files, paths: list[str], committed: bool) -> None:
    for path in paths:
        files.set(path, files.in_git(path, committed))
        if committed and path in files.index:
            files.index[path] = files.now[path]
            if files.now[path] is None:
                del files.index[path]


def patch(files: Files, effect: Patch, at: Resolver) -> bool:
    """False if the log does not hold the diff."""
    stored = files.now.get(at(effect.file)) if effect.file else None
    if stored and stored.key in files.saved_diffs:
        for path, version in files.saved_diffs[stored.key].items():
            files.set(path, files.in_git(path, committed=True) if effect.reverse else version)
        return True
    diffs = read_diff(effect.text or (stored and stored.text) or "")
    for name, diff in diffs.items():
        path = at(effect.target or name)
        hunks = [(new, old) for old, new in diff.hunks] if effect.reverse else diff.hunks
        created, deleted = (diff.deleted, diff.created) if effect.reverse else (diff.created, diff.deleted)
        after: Version | None = known("".join(new for _, new in hunks)) if created else None
        if not created and not deleted:
            after = files.read(path) or original(path)
            for old, new in hunks:
                after = edited(after, replacement(old, new))
        elif deleted:
            files.read(path)
        files.set(path, after)
    return bool(diffs)


def script_writes(files: Files, script: Script, source: str, given: tuple[str, ...], at: Resolver) -> tuple[str, ...]:
    """Returns the paths written. `given` are the script's arguments, as paths."""
    targets = [at(path) for path in script.writes]
    for path in script.removes:
        remove(files, Remove(path), at)
    if script.writes_argument:
        targets += given[-1:]
    elif script.writes_elsewhere and (script.rewrites or script.only_handles_files):
        named = [*map(at, paths_named(source)), *given]
        likely = [path for path in named if _is_there(files, path)]
        targets += likely or [path for path in named if roles.is_source(path) and "/" in path]
    edits = replacements(source) if script.rewrites and len(targets) == 1 else ()
    # A script that is typed in again, with other comments, makes the same edit.
    key = digest(*(line for line in source.split("\n") if line.strip()[:1] not in "#"), *given)
    for path in dict.fromkeys(targets):
        if script.rewrites and (
            _is_there(files, path) or edits or (roles.is_source(path) and script.only_handles_files)
        ):
            alter(files, Alter(path, edits or (PartialChange(key, script=source),)), str)
        else:
            files.set(path, produced(key, path))
    return tuple(targets)


def _is_there(files: Files, path: str) -> bool:
    return files.now[path] is not None if path in files.now else path in files.existing
