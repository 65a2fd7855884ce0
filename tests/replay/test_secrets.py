import pytest

from trajstore_replay.text.secrets import Masker
from trajstore_schemas.actions import Shell
from trajstore_schemas.events import Call, Started

TOKENS = [
    "sk-" + "aB3" * 16,
    "sk-ant-api03-" + "aB3-_" * 10,
    "ghp_" + "a" * 36,
    "github_pat_" + "aB3_" * 12,
    "AKIA" + "ABCD2345" * 2,
    "AIza" + "a" * 35,
    "xoxb-" + "1234-abcd" * 3,
    "hf_" + "aB" * 17,
    "eyJ" + "a" * 12 + ".eyJ" + "b" * 12 + "." + "c" * 12,
    "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nabc+/=\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("before", ["key=", "", "line\\n", "密钥"])
def test_known_shapes_are_masked_and_counted(token, before):
    assert Masker().text(f"{before}{token}; more") == (f"{before}[masked]; more", 1)


@pytest.mark.parametrize(
    "text", ["task-0123456789abcdefghijklmn", "sk-learn-is-a-long-name-with-dashes", "Bearer token"]
)
def test_ordinary_words_are_left(text):
    assert Masker().text(text) == (text, 0)


def test_given_patterns_reach_every_text_but_not_the_structure():
    masker = Masker(["shell|call|hunter2", "z*"])
    call = Call("call-1", "run", (Shell("login hunter2"),), '{"p": "hunter2"}')
    assert masker.event(call) == (Call("call-1", "run", (Shell("login [masked]"),), '{"p": "[masked]"}'), 2)
    assert masker.event(Started(config={"id": ["hunter2"]}))[0].config == {"id": ["[masked]"]}


def test_the_bytes_around_a_secret_are_kept():
    assert Masker().content(b"\xff " + TOKENS[2].encode() + b" \0") == (b"\xff [masked] \0", 1)


@pytest.mark.parametrize("line", ["  2→{}", '    "{}\\n"', "key.pem:2:{}", "> {}"])
def test_a_private_key_is_masked_however_its_lines_are_dressed(line):
    lines = ["-----BEGIN PRIVATE KEY-----", "aB3+" * 16, "cD4/" * 16, "-----END PRIVATE KEY-----"]
    masked, count = Masker().text("\n".join(map(line.format, lines)) + "\n1 passed")
    assert (masked, count) == (line.format("[masked]") + "\n1 passed", 1)


def test_code_that_only_names_a_keys_heading_is_left():
    code = 'BEGIN = "-----BEGIN PRIVATE KEY-----"\nEND = "-----END PRIVATE KEY-----"\n'
    assert Masker().text(code) == (code, 0)


def test_a_credentials_file_and_a_tag_are_masked():
    assert Masker().text("aws_secret_access_key = " + "aB3/" * 10) == ("aws_secret_access_key = [masked]", 1)
    assert Masker().event(Started(tags={"id": TOKENS[0]}))[0].tags == {"id": "[masked]"}


@pytest.mark.parametrize("pattern", ["(", "a{99999999999999}", "(" * 2000 + ")" * 2000], ids=["open", "huge", "deep"])
def test_an_unusable_pattern_is_refused_in_words(pattern):
    with pytest.raises(ValueError, match="pattern"):
        Masker([pattern])
