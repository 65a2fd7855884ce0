import sys
from importlib import metadata
from zipfile import ZipFile

import pytest

from trajstore.base.entry_points import entry_points


@pytest.mark.parametrize("folder", ["mine-1.0.dist-info", "Mine.egg-info"])
@pytest.mark.parametrize("zipped", [False, True])
def test_it_finds_what_the_standard_library_finds(tmp_path, monkeypatch, folder, zipped):
    with ZipFile(archive := tmp_path / "packages.zip", "w") as packages:
        packages.writestr(f"{folder}/METADATA", "Name: mine\nVersion: 1.0\n")
        packages.writestr(f"{folder}/entry_points.txt", "[trajstore.things]\none = mine:one\n")
        packages.extractall(tmp_path / "site")
    assert entry_points("trajstore.things") == []
    monkeypatch.setattr(sys, "path", [*sys.path, str(archive if zipped else tmp_path / "site")])
    assert entry_points("trajstore.things") == list(metadata.entry_points(group="trajstore.things")) != []
