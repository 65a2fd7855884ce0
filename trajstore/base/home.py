"""Stores are shared, so the place where a log was found is recorded without the user's home folder."""

import os
import re
from functools import cache


def without_home(path: str) -> str:
    pattern = _home_pattern(os.path.expanduser("~"))
    return pattern.sub("~", path) if pattern else path


@cache
def _home_pattern(home: str) -> re.Pattern[str] | None:
    """Agents name a project's folder after its path, as in `-home-me-project`, so that spelling goes too."""
    homes = sorted({home.rstrip("/"), os.path.realpath(home).rstrip("/")} - {"", "~"}, key=len, reverse=True)
    plain = [rf"\A{re.escape(one)}(?=/|\Z)" for one in homes]
    spelt = [
        rf"(?<=/)-{{0,2}}{'[-_. ]'.join(re.findall(r'[A-Za-z0-9]+', one))}(?=-)" for one in homes if "/" in one[1:]
    ]
    return re.compile("|".join(plain + spelt)) if homes else None
