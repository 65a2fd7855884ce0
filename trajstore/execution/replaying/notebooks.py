"""Edits a cell of a Jupyter notebook, as Claude Code's NotebookEdit does."""

import json
from collections.abc import Mapping
from typing import Any

from trajstore.execution.replaying.sandbox_files import EditError


def with_cell_edited(text: str, source: str, arguments: Mapping[str, Any]) -> str:
    try:
        notebook = json.loads(text)
        cells, mode = notebook["cells"], arguments.get("edit_mode") or "replace"
        position = _position(cells, arguments)
        if mode == "insert":
            position += bool(arguments.get("cell_id"))
            cells.insert(position, {"cell_type": "code", "source": source, "metadata": {}})
        if mode == "delete":
            del cells[position]
        else:
            cell = cells[position]
            cell |= {"source": source, "cell_type": arguments.get("cell_type") or cell["cell_type"]}
            if cell["cell_type"] == "code":
                cell |= {"execution_count": None, "outputs": []}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise EditError("the notebook has no such cell") from None
    return json.dumps(notebook, indent=1, ensure_ascii=False)


def _position(cells: list[dict[str, Any]], arguments: Mapping[str, Any]) -> int:
    name = str(arguments.get("cell_id") or arguments.get("cell_number") or 0)
    ids = [cell.get("id") for cell in cells]
    return ids.index(name) if name in ids else int(name.removeprefix("cell-"))
