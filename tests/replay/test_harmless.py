import pytest

from tests.replay.logs import FIX, PASS, edit, sh, trial_of, write
from trajstore_replay.log.roles import is_document
from trajstore_replay.revisions.harmless import same_code
from trajstore_replay.verdict.judge import judge

# A file, and a replacement in it.
HARMLESS = [
    ("a.js", "// The total.\nconst total = 1;\n", "The total", "The sum"),
    ("a.js", "/**\n * The total.\n * quantity\n */\nlet a;\n", "quantity", "weight"),
    ("a.js", "if (a) {\n  b();\n}\n", "  b", "\n\tb"),
    ("a.ts", "call(a, b);\n", "a, b", "\n  a,\n  b,\n"),
    ("a.tsx", "const a = <p>{/* old */}Hi</p>;\n", "old", "new"),
    ("a.go", "type T struct {\n\ta int // A.\n}\n", "a int // A.", "// The a.\n\ta    int"),
    ("a.c", "#include <a.h>\nint f(void) { return 1; }\n", "{ return 1; }", "\n{\n  return 1; /* One. */\n}"),
    ("a.cc", "out << a;\n// Old.\na = 1;\n", "Old", "New"),
    ("a.rs", "/// Adds.\nfn a() {}\n", "Adds", "Sums"),
    ("A.java", "/** Adds. */\nclass A {}\n", "Adds", "Sums"),
    ("a.php", "<?php\n/** Adds. */\n$a = 1;\n", "Adds", "Sums"),
    ("a.py", 'def f():\n    """Adds.\n\n    >>> f()\n    1\n    """\n    return 1\n', "Adds", "Sums"),
    ("a.py", "x = f(1, 2)\n", "2)", "2)  # One.\n"),
    ("a.sh", "#!/bin/sh\nif a; then\n  b\nfi\n", "  b", "    # Why.\n\n    b # So."),
    ("a.rb", "# Adds.\ndef a; end\n", "Adds", "Sums"),
    ("a.sql", "select a -- All.\nfrom t;\n", " -- All.\n", " "),
    ("a.css", "a {\n  top: 0; /* Up. */\n}\n", "Up", "High"),
    ("a.yaml", "a: 1\nb:\n  c: 2\n", "b:\n", "# Why.\nb:  # So.\n"),
    ("a.toml", "a = 1\n", "a = 1", "# Why.\na = 1"),
    ("a.html", "<p>a</p>\n<!-- Old. -->\n", "Old", "New"),
    ("a.mk", "# Builds.\nall:\n\tcc a.c\n", "Builds", "Makes"),
]
MATERIAL = [
    ("a.jsx", "const a = <p>\n  // one\n</p>;\n", "one", "two"),
    ("Dockerfile", "FROM a\nENV B=x # one\n", "one", "two"),
    ("a.sql", "SELECT /*+ INDEX(a) */ 1;\n", "(a)", "(b)"),
    ("a.js", "const total = price\n  * quantity;\n", "quantity", "weight"),
    ("a.js", "const a = `\n// Rules\n`;\n", "Rules", "Ideas"),
    ("a.js", "const a = `\n  b\n`;\n", "  b", "b"),
    ("a.js", "const a = 'x y';\n", "x y", "x  y"),
    ("a.js", "const a = /b\\/\\/c/;\n", "c/", "d/"),
    ("a.js", "function f() { return a; }\n", "return a", "return\na"),
    ("a.js", "a = b + +c;\n", "+ +", "++"),
    ("a.js", "// eslint-disable-next-line\na();\n", "// eslint-disable-next-line\n", ""),
    ("a.js", "a();\nb();\n", "b();", "// b();"),
    ("a.jsx", "const a = <p>http://one.example</p>;\n", "one", "two"),
    ("a.ts", "// @ts-expect-error\na();\n", "@ts-expect-error", "Fine."),
    ("a.go", "//go:build linux\n\npackage a\n", "linux", "darwin"),
    ("a.go", "func a() {\n\tb()\n}\n", "b()", "b() //nolint:errcheck"),
    ("a_test.go", "func Example() {\n\t// Output:\n\t// 1\n}\n", "// 1", "// 2"),
    ("a.go", '// #define N 1\nimport "C"\n', "N 1", "N 2"),
    ("a.c", "#define N 1\nint a;\n", "N 1", "N 2"),
    ("a.c", "#define F(x) x\nint a;\n", "F(x)", "F (x)"),
    ("a.c", "#include <a.h>\n", "a.h", "b.h"),
    ("a.c", "#define N 1\nint a;\n", "1\nint", "1 int"),
    ("a.rs", "/// ```\n/// assert_eq!(a(), 1);\n/// ```\nfn a() {}\n", "1)", "2)"),
    ("a.rs", "#[cfg(test)]\nfn a() {}\n", "test", "unix"),
    ("a.py", 'def f():\n    """\n    >>> f()\n    1\n    """\n    return 1\n', '1\n    """', '2\n    """'),
    ("a.py", 'PROMPT = """\nAnswer in plain words.\n"""\n', "plain", "fancy"),
    ("a.py", 'ask(\n    """Answer in plain words."""\n)\n', "plain", "fancy"),
    ("a.py", "@a\ndef f(): pass\n", "@a", "@b"),
    ("a.py", "if a:\n    b()\n    c()\n", "    c", "c"),
    ("a.py", "#!/usr/bin/python3\na = 1\n", "python3", "python2"),
    ("a.py", "a = b  # type: ignore\n", "  # type: ignore", ""),
    ("a.sh", "set -e\ntrue\n", "true\n", "true\r\n"),
    ("a.sh", "#!/bin/sh\ntrue\n", "sh", "bash"),
    ("a.sh", 'cat <<"END"\n# Rules\nEND\n', "Rules", "Ideas"),
    ("a.sh", 'echo "a"#b\n', "#b", "#c"),
    ("a.sh", "a \\\n  b\n", "  b", "\n  b"),
    ("a.sh", "a=1\n", "=", " = "),
    ("a.css", "a .b { top: 0 }\n", "a .b", "a.b"),
    ("a.yaml", "prompt: |\n  # Rules\n  be brief\n", "Rules", "Ideas"),
    ("a.yaml", "prompt: |\n  a\n  b\n", "  b", "\n  b"),
    ("a.yaml", "a:\n  b: 1\n", "  b", "b"),
    ("a.mk", "all:\n\tcc a.c\n", "\t", "    "),
    ("Dockerfile", "# syntax=docker/dockerfile:1\nFROM a\n", ":1", ":2"),
    ("a.json", '{"a": 1}\n', ": ", ":"),
    ("a.csv", "a,b\n1,2\n", "1,2", "\n1,2"),
    ("testdata/a.go", "// Old.\npackage a\n", "Old", "New"),
]


@pytest.mark.parametrize(("path", "text", "old", "new"), HARMLESS + MATERIAL)
def test_comments_and_layout_are_told_from_code(path, text, old, new):
    harmless = (path, text, old, new) in HARMLESS
    assert same_code(path, text, text.replace(old, new, 1), whole=True) == harmless
    # A log that showed the file before the edit comes to the same.
    verdict = judge(trial_of([FIX, sh(f"cat {path}", text), PASS, edit(path, old, new)])).verdict
    assert verdict == ("supported" if harmless else "stale")


@pytest.mark.parametrize(
    ("path", "old", "new", "verdict"),
    [
        ("a.js", "  * quantity;", "  * weight;", "stale"),
        ("a.rs", "/// assert_eq!(f(), 1);", "/// assert_eq!(f(), 2);", "stale"),
        ("a.go", "// #include <a.h>", "// #include <b.h>", "stale"),
        ("a.js", "// The total.", "// The sum.", "supported"),
        ("a.js", " * Adds them.\n */\nlet a;", " * Sums them.\n */\nlet a;", "supported"),
        ("a.js", " * Adds up the prices", " * Sums up the prices", "unknown"),
        ("a.py", "Answer in plain words", "Answer in fancy words", "unknown"),
        ("a.py", 'plain words.\n""".strip()', 'fancy words.\n""".strip()', "stale"),
        ("a.py", 'Adds them.\n    """\n    a = 1', 'Sums them.\n    """\n    a = 1', "supported"),
        ("a.yaml", "  # Rules", "  # Ideas", "unknown"),
    ],
)
def test_an_edit_of_a_file_that_was_never_shown_is_excused_only_on_its_own_evidence(path, old, new, verdict):
    assert judge(trial_of([FIX, PASS, edit(path, old, new)])).verdict == verdict


DOCUMENTS = "README.md pkg/README.rst LICENSE CHANGELOG PLAN.md docs/a/b.md docs/ref/a.txt notes/a.md a/CLAUDE.md"
OTHERS = """prompts/system.md system_prompt.md src/page.md templates/README.md tests/data/a.md docs/conf.py
requirements.txt docs/requirements.txt answer.txt .claude/skills/a/SKILL.md docs/data.json bin/news license.py"""


@pytest.mark.parametrize("path", DOCUMENTS.split())
def test_a_document(path):
    assert is_document(path)


@pytest.mark.parametrize("path", OTHERS.split())
def test_no_document(path):
    assert not is_document(path)


@pytest.mark.parametrize(
    ("path", "code", "verdict"),
    [
        ("docs/rules.md", 'RULES = ROOT / "docs" / "rules.md"', "stale"),
        ("docs/rules.md", "# See docs/rules.md.", "supported"),
        ("docs/rules.md", 'RULES = "other/rules.md"', "supported"),
        ("README.md", 'HELP = open("README.md").read()', "stale"),
        ("README.md", 'make_file(repo, "README.md")', "supported"),
    ],
)
def test_a_file_that_the_code_names_is_no_document(path, code, verdict):
    assert judge(trial_of([FIX, write("shop/rules.py", code), PASS, edit(path, "a", "b")])).verdict == verdict


@pytest.mark.parametrize(
    ("head", "verdict"), [('def fee():\n    """The fee.', "supported"), ('import os\nPROMPT = """Be brief.', "stale")]
)
def test_the_lines_above_an_insertion_tell_a_docstring_from_a_prompt(head, verdict):
    calls = [FIX, sh("cat a.py", head), PASS, sh("sed -i '2a \\    Members pay no fee.' a.py")]
    assert judge(trial_of(calls)).verdict == verdict
