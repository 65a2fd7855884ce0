"""sqlite-utils, loaded only when tables are written."""

import sqlite3
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import sqlite_utils


def tables_of(connection: sqlite3.Connection) -> "sqlite_utils.Database":
    # sqlite-utils imports these if they are installed, which takes several times as long as all of `ls`.
    hidden = {"pandas", "numpy"} - sys.modules.keys()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import sqlite_utils
    finally:
        for name in hidden:
            sys.modules.pop(name, None)
    return sqlite_utils.Database(connection, execute_plugins=False, recursive_triggers=False)
