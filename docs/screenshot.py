"""Writes docs/screenshot.svg: the review terminal on the demo store. Run it with `python docs/screenshot.py`."""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from trajstore.cli.tui_source import ReviewOptions, StoreSource
from trajstore_tui.app import ReviewApp

# Open the trial whose last edit was never checked, and label that edit.
KEYS = ["5"]


async def picture(db: Path) -> str:
    with ExitStack() as closing:
        app = ReviewApp(lambda progress: StoreSource(ReviewOptions(db, "demo", trial="stale"), closing, progress))
        async with app.run_test(size=(140, 27)) as pilot:
            await pilot.pause(1)
            await pilot.press(*KEYS)
            await pilot.pause(1)
            app.workbench.remark.say("")
            await pilot.pause()
            return app.export_screenshot(title="trajstore tui run.db")


def self_contained(svg: str) -> str:
    """The exporter links a web font; the viewer's own monospace font is used instead."""
    svg = re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code,", '"DejaVu Sans Mono", Menlo, Consolas,')
    return svg.replace("<svg ", '<svg xml:space="preserve" ', 1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        os.environ.pop("NO_COLOR", None)
        db = Path(folder, "run.db")
        subprocess.run([sys.executable, "-m", "trajstore", "demo", db], stdout=subprocess.DEVNULL, check=True)
        svg = self_contained(asyncio.run(picture(db)))
    Path(__file__).with_suffix(".svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
