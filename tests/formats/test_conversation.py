import pytest

from trajstore.formats.builder.conversation import Conversation
from trajstore.formats.builder.values import text_of, time_of, total_usage, usage_from, usage_of
from trajstore_schemas.base import Usage


@pytest.mark.parametrize(
    "value", ["2024-01-01T00:00:00", "2024-01-01T01:00:00+01:00", 1704067200, 1704067200000, "1704067200000000000"]
)
def test_times_in_any_unit_or_zone_agree(value):
    assert time_of(value) == 1704067200


def test_odd_values_are_unknown():
    assert [time_of(value) for value in ("soon", None, {}, float("inf"))] == [None] * 4
    assert usage_from("many", [], 1e300, float("nan")) is None


def test_usage_includes_the_cache_and_sums_only_what_is_known():
    anthropic = usage_of({"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300})
    assert total_usage([anthropic, None, usage_of({"prompt_tokens": 4})]) == Usage(325, None, 20, None, 300)


def test_content_keeps_words_and_names_media():
    parts = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "See"}, {"type": "image", "data": "AA"}]
    assert text_of(parts) == "See\n[image]"


def test_text_is_stored_once():
    conversation = Conversation("test")
    conversation.message("user", "Fix it.")
    assert conversation.call(None, "bash", {"command": "ls"}).arguments == ""
    assert "timeout" in conversation.call(None, "bash", {"command": "ls", "timeout": 5}).arguments
    started, *rest = conversation.end()
    assert (started.goal, len(rest)) == ("Fix it.", 3)


@pytest.mark.parametrize(
    ("tool", "exit_code", "status"), [("bash", None, "unknown"), ("bash", 0, "ok"), ("ls", None, "ok")]
)
def test_a_command_passes_only_if_the_log_says_so(tool, exit_code, status):
    conversation = Conversation("test")
    conversation.result(conversation.call(None, tool, {"command": "pytest"}).id, "", exit_code=exit_code)
    assert conversation.events[-1].status == status
