import pytest

from trajstore.formats.builder.toolmap import actions_of
from trajstore_schemas.actions import Code, Delegate, Delete, Edit, Other, Read, Shell, Submit, Undo, Write

PATCH = """*** Begin Patch
*** Add File: new.py
+x = 1
*** Update File: old.py
@@ def f():
 keep
-a
+b
@@
+tail
*** End of File
*** Delete File: gone.py
*** Update File: here.py
*** Move to: there.py
*** End Patch"""
PATCHED = [
    Write("new.py", "x = 1\n"),
    Edit("old.py", "keep\na\n", "keep\nb\n"),
    Edit("old.py", None, "tail\n"),
    Delete("gone.py"),
    Delete("here.py"),
    Write("there.py"),
]


@pytest.mark.parametrize(
    ("tool", "arguments", "actions"),
    [
        ("Bash", {"command": "ls", "description": "List"}, [Shell("ls")]),
        ("bash", "ls", [Shell("ls")]),
        ("exec_command", {"cmd": "ls", "workdir": "/repo"}, [Shell("ls", "/repo")]),
        ("shell", {"command": ["/bin/bash", "-lc", "a | b"]}, [Shell("a | b")]),
        ("shell", {"command": ["grep", "a b", "f"]}, [Shell("grep 'a b' f")]),
        ("execute_bash", {"command": "C-c", "is_input": "true"}, [Shell("C-c", typed=True)]),
        ("bash_command", {"keystrokes": "make\n"}, [Shell("make\n", typed=True)]),
        ("write_stdin", {"chars": ""}, [Read()]),
        ("python", {"code": "1"}, [Code("1")]),
        ("Write", {"file_path": "a", "content": ""}, [Write("a", "")]),
        ("write_file", {"path": "a", "content": "x", "append": True}, [Edit("a", new="x")]),
        (
            "Edit",
            {"file_path": "a", "old_string": "x", "new_string": "", "replace_all": True},
            [Edit("a", "x", "", True)],
        ),
        (
            "MultiEdit",
            {"file_path": "a", "edits": [{"old_string": "x", "new_string": "y"}] * 2},
            [Edit("a", "x", "y")] * 2,
        ),
        ("replace", {"file_path": "a", "old_string": "", "new_string": "y"}, [Write("a", "y")]),
        ("str_replace_editor", {"command": "view", "path": "a"}, [Read("a")]),
        ("str_replace_editor", {"command": "create", "path": "a", "file_text": "x"}, [Write("a", "x")]),
        (
            "text_editor",
            {"command": "insert", "path": "a", "insert_line": 3, "new_str": "x"},
            [Edit("a", None, "x", lines=(4, 3))],
        ),
        ("file_editor", {"command": "undo_edit", "path": "a"}, [Undo("a")]),
        ("apply_patch", PATCH, PATCHED),
        ("apply_patch", {"command": PATCH}, PATCHED),
        ("shell", {"command": ["apply_patch", PATCH]}, PATCHED),
        ("bash", f"apply_patch <<'EOF'\n{PATCH}\nEOF\n", PATCHED),
        ("finish", {"message": "No luck.", "task_completed": "false"}, [Submit("No luck.", completed=False)]),
        ("submit", {"answer": "42"}, [Submit("42")]),
        ("Agent", {"prompt": "Look."}, [Delegate()]),
        ("book_flight", {"path": "a"}, [Other()]),
        ("Write", {"file_path": 7}, [Other()]),
        ("Bash", {}, [Other()]),
    ],
)
def test_what_a_call_does(tool, arguments, actions):
    assert list(actions_of(tool, arguments)) == actions


def test_a_command_after_a_patch_is_not_lost():
    command = f"apply_patch <<'EOF'\n{PATCH}\nEOF\npytest"
    assert actions_of("bash", command) == (Shell(command),)
