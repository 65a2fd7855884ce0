"""These vectors pin format 1. Each is built from the documented recipe, and compared with a fixed value."""

from hashlib import sha256

from hypothesis import given
from hypothesis import strategies as st

from trajstore_replay.log.file_names import path_bytes, path_text
from trajstore_replay.log.hashing import blob_hash, event_hash, genesis
from trajstore_replay.log.tree import Tree
from trajstore_schemas.codec import encode
from trajstore_schemas.events import Change, Started


def hexdigest(data):
    return sha256(data).hexdigest()


def test_event_vector():
    body = encode(Started(task="shipping-01"))
    assert body == b'{"kind":"started","task":"shipping-01"}'
    first = hexdigest(b"trajstore.stream\0" + b"0123456789abcdef")
    expected = hexdigest(b"trajstore.event\0" + first.encode() + body)
    assert event_hash(genesis("0123456789abcdef"), body) == expected
    assert expected == "00e3a05c8bdf8cf0206d7f3aa723a745a15548bf467f8c979af201b73e5d890b"


def test_blob_and_tree_vectors():
    content = hexdigest(b"trajstore.blob\0hello\n")
    assert blob_hash(b"hello\n") == content == "f9b92d9f676adfc22607daa28c0a7b6b1eeee9ed0bb22998b17d2ebeea3fa056"
    folder = hexdigest(f"trajstore.tree\0executable {content} run\0".encode())
    root = hexdigest(f"trajstore.tree\0file {content} a.txt\0folder {folder} bin/\0".encode())
    assert Tree().apply([Change("bin/run", content, "executable"), Change("a.txt", content)]) == root
    assert root == "26b87d4d52bc6e8fc9776d511523d74a418bd7cc2e3b19180ed5047cc372528c"


PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)


@given(st.lists(st.lists(st.tuples(PATHS, st.sampled_from([None, "1", "2"])), max_size=4), max_size=6))
def test_an_equal_state_is_the_same_revision_however_it_was_reached(history):
    tree, files = Tree(), {}
    for changes in history:
        revision = tree.apply([Change(*change) for change in changes])
        files.update(changes)
        assert revision == Tree().apply([Change(path, digest) for path, digest in files.items() if digest])


@given(st.lists(st.sampled_from([b"\\", b"x", b"ff", b"\xff", b"\xc3", b"\xa9", b"/"])).map(b"".join))
def test_every_file_name_survives_as_text(name):
    assert path_bytes(path_text(name)) == name
