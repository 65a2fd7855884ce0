import bz2
import gzip
import json
import lzma
import zipfile

import pytest
import zstandard

from trajstore.formats.builder.contract import LogError
from trajstore.importing import unpacking
from trajstore.importing.findings import Findings
from trajstore.importing.log_file import open_log

RECORDS = [{"text": "café \u2028 满"}, {"n": 2}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def read(tmp_path, data, name="log"):
    path, findings = tmp_path / name, Findings()
    path.write_bytes(data)
    records = list(open_log(path, findings=findings).records())
    return records, " ".join(findings.warnings)


@pytest.mark.parametrize(
    "text", [LINES, json.dumps(RECORDS, indent=2), "\n".join(json.dumps(r, indent=1) for r in RECORDS)]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n\n"])
def test_encodings_and_line_ends_do_not_matter(tmp_path, text, encoding, line_end):
    assert read(tmp_path, text.replace("\n", line_end).encode(encoding)) == (RECORDS, "")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstandard.compress])
def test_compression_is_found_by_content(tmp_path, compress):
    assert read(tmp_path, compress(LINES.encode())) == (RECORDS, "")


@pytest.mark.parametrize("name", ["log", "a.json"])
@pytest.mark.parametrize(("copies", "indent"), [(1, None), (1, 2), (2, None), (2, 2)])
def test_windows_1252_is_read_and_garbles_no_other_text(tmp_path, name, copies, indent):
    record = {"a": 'caf\xe9 "\u20ac5" \u2013 na\xefve', "b": "\xff", "c": "OTHER"}
    data = json.dumps(record, ensure_ascii=False, indent=indent).encode("cp1252").replace(b"OTHER", "满 ✓".encode())
    assert read(tmp_path, (data + b"\n") * copies, name) == ([record | {"c": "满 ✓"}] * copies, "")


def test_a_document_with_one_item_a_line_is_a_document(tmp_path):
    assert read(tmp_path, b'{"steps": [\n{"a": 1},\n{"a": 2}\n]}')[0] == [{"steps": [{"a": 1}, {"a": 2}]}]


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("torn", ['{"type": "us', "npm warn something"])
def test_a_torn_line_is_named_and_reading_goes_on(tmp_path, position, torn):
    lines = LINES.split("\n")[:2]
    lines.insert(position, torn)
    records, warnings = read(tmp_path, "\n".join(lines).encode())
    assert records == RECORDS
    assert f"line {position + 1} is cut off" in warnings


def test_a_cut_gzip_keeps_what_precedes_the_cut(tmp_path):
    data = gzip.compress("".join(f'{{"n": {n**3}}}\n' for n in range(5000)).encode())
    records, warnings = read(tmp_path, data[: len(data) // 2])
    assert 1000 < len(records) < 5000
    assert "compressed data is cut off" in warnings


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"[INFO] started", "not JSON"),
        (b'{\n "a": [1, ', "cut off"),
        (b"[" * 100_000 + b"]" * 100_000, "nested too deeply"),
        (b"\x1f\x8bnonsense here", "damaged"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_says_why(tmp_path, data, cause):
    with pytest.raises(LogError, match=cause):
        read(tmp_path, data)


def test_limits_on_expansion_and_size(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "EXPANSION_FLOOR", 1 << 20)
    with pytest.raises(LogError, match="times its size"):
        read(tmp_path, gzip.compress(b"[" + b" " * (8 << 20)))
    (tmp_path / "lines").write_bytes(gzip.compress(b"{}\n" * (2 << 20)))
    with pytest.raises(LogError, match="times its size"):
        open_log(tmp_path / "lines").records()
    with zipfile.ZipFile(tmp_path / "a.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", " " * (8 << 20))
    with pytest.raises(LogError, match="times its size"):
        open_log(tmp_path / "a.eval").members()
    for module in ("json_values", "log_file"):
        monkeypatch.setattr(f"trajstore.importing.{module}.MAX_VALUE_BYTES", 1 << 20)
    with pytest.raises(LogError, match="over 1 MB"):
        read(tmp_path, b'{"a": "' + b"x" * (2 << 20) + b'"}')


def test_a_named_path_is_followed_only_within_the_folder(tmp_path):
    folder = tmp_path / "logs"
    folder.mkdir()
    for path in (folder / "a.json", folder / "b.json", tmp_path / "private.json"):
        path.write_text('{"a": 1}')
    (folder / "link.json").symlink_to(tmp_path / "private.json")
    log = open_log(folder / "a.json")
    assert log.follow("b.json").document == {"a": 1}
    for name in ("../private.json", str(tmp_path / "private.json"), "link.json", "missing", ".", "\0", "x" * 5000):
        assert log.follow(name) is None
