import pytest

from trajstore.formats.builder.tool_output import read_command_output, read_edit_output


@pytest.mark.parametrize(
    ("text", "output", "status", "exit_code"),
    [
        ("<returncode>2</returncode>\n<output>\nno\n</output>", "no\n", "error", 2),
        (
            "<exception>timed out</exception>\n<returncode>-1</returncode>\n<output>\n</output>",
            "timed out",
            "timed_out",
            None,
        ),
        ('{"returncode": 0, "output_head": "a", "output_tail": "z"}', "a\nz", "ok", 0),
        ('{"returncode": -1, "output": "", "exception_info": "action was not executed"}', "", "unknown", None),
        ('{"output": "no", "metadata": {"exit_code": 1}}', "no", "error", 1),
        ("Wall time: 1 seconds\nProcess exited with code 0\nOutput:\nExit code: 3\n", "Exit code: 3\n", "ok", 0),
        ("Exit code: 124\nOutput:\ncommand timed out after 9 ms", "command timed out after 9 ms", "timed_out", None),
        ("Exit code 1\r\nno", "no", "error", 1),
        ("(exit code 0) fine", "fine", "ok", 0),
        ("no\n[The command completed with exit code 1.]\n[Command finished with exit code 1]", "no", "error", 1),
        ("Command: pytest\nDirectory: (root)\nOutput: no\nError: (none)\nExit Code: 1\nSignal: 0", "no\n", "error", 1),
        ("exit code: 1", "exit code: 1", None, None),
    ],
)
def test_wrappings_give_the_exit_code_and_the_bare_output(text, output, status, exit_code):
    assert read_command_output(text)[:3] == (output, status, exit_code)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("No replacement was performed, old_str `a` did not appear", "error"),
        ("ERROR:\nInvalid `path` parameter", "error"),
        ("apply_patch verification failed: no such lines", "error"),
        ("Traceback (most recent call last):\n", "unknown"),
        ("The file a.py has been edited.\n1\tprint('No replacement was performed')", None),
    ],
)
def test_an_edit_is_rejected_only_by_the_editors_own_words(text, status):
    assert read_edit_output(text).status == status
