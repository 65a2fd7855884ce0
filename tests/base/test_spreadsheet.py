import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trajstore.base.errors import TrajstoreError
from trajstore.base.spreadsheet import read_csv, write_csv


def written(header, rows):
    file = io.StringIO(newline="")
    write_csv(file, header, rows)
    return file.getvalue()


@settings(max_examples=300)
@given(st.lists(st.text("'=+-@＝ \t\r\n\",;a1\0"), min_size=2, max_size=2))
def test_no_cell_is_a_formula_and_all_survive_a_round_trip(cells):
    text = written(["id", "a", "b"], [["row", *cells]])
    for cell in list(csv.reader(io.StringIO(text, newline="")))[1]:
        assert not cell.lstrip().startswith(tuple("=+-@＝"))
        assert not cell.startswith(("\t", "\r"))
    assert list(read_csv(text, "file", ["id"])) == [(2, {"id": "row", "a": cells[0], "b": cells[1]})]


def test_numbers_stay_numbers_and_headers_are_guarded():
    assert written(["=a", "b", "c", "d"], [[-1, None, -0.5, "'tis"]]) == "'=a,b,c,d\r\n-1,,-0.5,'tis\r\n"


def test_rows_are_numbered_by_their_first_line_and_long_cells_are_read():
    long = "x" * 200_000
    assert list(read_csv(f'id,a\n1,"one\ntwo"\nid,a\n2,{long}\n', "file", ["id"])) == [
        (2, {"id": "1", "a": "one\ntwo"}),
        (5, {"id": "2", "a": long}),
    ]


@pytest.mark.parametrize(("text", "message"), [("1,2\n", "no header row"), ("id,a,A\n", "'a' appears twice")])
def test_a_bad_header_is_refused(text, message):
    with pytest.raises(TrajstoreError, match=message):
        list(read_csv(text, "file", ["id"]))
