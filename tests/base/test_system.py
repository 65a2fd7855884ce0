import pytest

from trajstore.base.system import write_private


def test_a_private_file_appears_whole_and_a_failed_write_leaves_no_draft(tmp_path):
    file = tmp_path / "new/login"
    write_private(file, b"token")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"token", 0o600)
    with pytest.raises(IsADirectoryError):
        write_private(file.parent, b"token")
    assert list(tmp_path.iterdir()) == [file.parent]
