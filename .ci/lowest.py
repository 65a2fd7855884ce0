"""Prints each lower bound in pyproject.toml as an exact version: of the package, and of the extras that are named."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = (requirement for extra in sys.argv[1:] for requirement in project["optional-dependencies"][extra])
print("\n".join(requirement.replace(">=", "==") for requirement in (*project["dependencies"], *extras)))
