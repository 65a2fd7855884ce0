"""Which copy of the project a run used."""

from collections.abc import Callable

from trajstore_replay.log import roles
from trajstore_replay.revisions.places import is_by_product
from trajstore_replay.revisions.runs import Ran, Site
from trajstore_replay.revisions.trail import Trail
from trajstore_replay.shell.expansion import is_unknown
from trajstore_replay.shell.selection import selection
from trajstore_replay.text.patterns import deferred

_PUT_FIRST = deferred(r"""sys\.path\.insert\(0, ?['"]([^'"\n]+)['"]\)""")


def site_of(trail: Trail, ran: Ran, holds_files: Callable[[str], bool]) -> Site:
    """`holds_files` tells whether a folder under the workspace is part of its revisions."""
    places, at = trail.places, trail.places.at(ran.cwd)
    search_paths = [at(path) for each in ran.command.environment for path in each.partition("=")[2].split(":") if path]
    search_paths += map(at, _PUT_FIRST.findall(ran.run.source or ""))
    points_away = search_paths or any(path[0] == "/" or "worktrees/" in path for path in _named(ran))
    if ran.cwd == "." and not places.copies and not points_away:
        return "here"
    if is_unknown(ran.cwd):
        return "unknown"
    is_runner = ran.run.kind in ("tests", "build")
    # What it was pointed at, or else its folder.
    subjects = [ran.file] if ran.file else sorted(selection(ran.run, at).tests) if is_runner else []
    copies = [places.copy_of(path) for path in (ran.cwd, *subjects, *search_paths)]
    if copy := next(filter(None, copies), None):
        if any(not places.is_away(path) and path[0] != "/" for path in subjects):
            return "unknown"
        return "original" if places.copies.get(copy) else "copy"

    def is_apart(path: str) -> bool:
        return places.is_away(path) or (path == ran.cwd and not holds_files(path) and not is_by_product(path))

    folders = [path for path in subjects or ([ran.cwd] if is_runner else []) if is_apart(path.partition("::")[0])]
    if any(_holds_old_code(trail, folder) for folder in (ran.cwd, *search_paths)):
        return "copy"
    if ran.file and _holds_old_code(trail, ran.file.rpartition("/")[0]):
        return "copy"
    # The agent's own files, kept out of the way, try out the project where it is installed.
    if len(folders) < len(subjects) or all(_is_own(trail, path.partition("::")[0]) for path in folders):
        return "here"
    return "here" if ran.file and not is_apart(ran.cwd) and not roles.is_test(ran.file) else "outside"


def _named(ran: Ran) -> tuple[str, ...]:
    return (*ran.paths, ran.file) if ran.file else ran.paths


def _is_own(trail: Trail, path: str) -> bool:
    return path in trail.own or bool(trail.files.matching(path))


def _holds_old_code(trail: Trail, folder: str) -> bool:
    """Whether source was copied there, and is no longer what the workspace has."""
    files = trail.files
    if not trail.places.is_away(folder or "."):
        inside = (copy for copy, (source, _) in files.origins.items() if copy == f"{folder}/{roles.name_of(source)}")
        return any(map(files.is_outdated_copy, filter(roles.is_source, inside)))
    return any(
        files.now.get(copy) != files.current(source) or files.exposed_since(source, clock)
        for copy, (source, clock) in files.origins.items()
        if copy.startswith(folder + "/")
        and roles.name_of(copy) == roles.name_of(source)
        and (roles.is_source(copy) or "*" in source)
        and (folder != "/tmp" or not files.current(source))
    )
