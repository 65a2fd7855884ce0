"""What a generated agent does: edits by many programs, git, copies, control flow and checks."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

# A tool's name with its arguments.
Move = tuple[str, dict[str, str]]

_SETTINGS = {
    "BIAS": "calc.py",
    "LIMIT": "calc.py",
    "FEE": "shop/fee.py",
    "RATE": "shop/rates.csv",
    "WORDS": "prompts/system.md",
}
# Each replaces the line {old} of {file} with {new}. The numbers are weights.
_EDITS = {
    "sed -i 's/{old}/{new}/' {file}": 12,
    "sed -i.bak -e 's|{old}|{new}|' {file} && rm {file}.bak": 1,
    "perl -pi -e 's/{old}/{new}/' {file}": 2,
    "python -S -c \"s = open('{file}').read(); open('{file}', 'w').write(s.replace('{old}', '{new}'))\"": 2,
    "python -S - <<'E'\np = '{file}'\ns = open(p).read()\nopen(p, 'w').write(s.replace('{old}', '{new}'))\nE": 2,
    "sed 's/{old}/{new}/' {file} > ../new && mv ../new {file}": 1,
    "awk '{{sub(/{old}/, \"{new}\")}} 1' {file} > ../new; cat ../new > {file}": 1,
    "F={file}; sed -i 's/{old}/{new}/' \"$F\"": 1,
    "for f in {file}; do sed -i 's/{old}/{new}/' $f; done": 1,
    "echo \"sed -i 's/{old}/{new}/' {file}\" > ../edit.sh; sh ../edit.sh": 1,
    "echo {file} | xargs sed -i 's/{old}/{new}/'": 1,
    "grep -rl '{old}' {file} | xargs sed -i 's/{old}/{new}/'": 0.5,
    "find . -path ./{file} -exec sed -i 's/{old}/{new}/' {{}} +": 0.5,
    'python -S -c "import os; os.system(\'sed -i \\"s/{old}/{new}/\\" {file}\')"': 0.5,
    "patch -p1 <<'E'\n{diff}E": 2,
    "git apply <<'E'\n{diff}E": 1,
    "cat > {file} <<'E'\n{text}E": 3,
    "tee {file} > /dev/null <<'E'\n{text}E": 1,
}
_OTHER_CHANGES = {
    "echo 'X{n} = 1' >> shop/fee.py": 4,
    "printf 'Y{n} = 1\\n' | tee -a calc.py": 1,
    "echo 'Z = {n}' > shop/tax{n}.py": 2,
    "rm shop/fee.py": 1,
    "rm -rf prompts": 1,
    "mv shop/rates.csv shop/rates{n}.csv": 1,
    "chmod +x check.sh": 1,
    "truncate -s 3 shop/rates.csv": 0.5,
    "cp shop/fee.py shop/fee{n}.py": 1,
    "sh tools/bump.sh": 1,
    ". tools/bump.sh": 0.3,
    "make bump": 0.5,
    "python -S -c \"import os; os.rename('shop/rates.csv', 'shop/r{n}.csv')\"": 0.5,
}
_HARMLESS = {
    "echo 'More, {n}.' >> README.md": 3,
    "echo '# Note {n}.' >> calc.py": 2,
    "sed -i 's/# Adds two/# Sums two/' calc.py": 1,
    "mkdir -p docs && echo 'Fees.' > docs/fees{n}.md": 1,
    "echo 'print({n})' > debug.py": 1,
    "rm -f debug.py repro.py": 1,
}
_LOOKS = {
    "git status --short": 3,
    "git diff | head -20": 2,
    "cat calc.py": 3,
    "grep -rn BIAS . --include='*.py'": 2,
    "grep -n pytest Makefile": 1,
    "ls -la shop && wc -l calc.py": 2,
    "sed -n 1,3p calc.py": 1,
    "echo '2 passed in 0.01s'": 1,
    "python -S -c 'import calc'": 1,
    "find . -name '*.pyc' -delete": 1,
    "sed -i 's/a/b/' missing.py": 1,
    "sh tools/notify.sh": 0.5,
    "cat <<'E'\nsed -i s/BIAS/X/ calc.py\nE": 1,
}
_GIT = {
    "git add -A": 3,
    "git add -A && git commit -qm 'Tests pass'": 4,
    "git commit -am Fix": 2,
    "git checkout -qb work{n}": 1,
    "git stash": 2,
    "git stash -q": 1,
    "git stash -u": 0.5,
    "git stash pop": 2,
    "git checkout calc.py": 2,
    "git restore .": 1,
    "git reset -q --hard": 1,
    "git reset -q": 0.5,
    "git clean -fd": 0.5,
    "git diff > ../saved.diff && git apply -R ../saved.diff": 0.5,
    "git checkout -q other": 0.5,
    "git merge -q --no-edit other": 0.3,
    "git checkout other -- shop/fee.py": 0.3,
    "git reset -q --soft HEAD~1": 0.3,
}
# Something is set aside, a {check} runs, and it is brought back.
_ROUND_TRIPS = (
    ("git stash", "git stash pop"),
    ("git stash -q", "git stash pop -q"),
    ("cp calc.py ../kept && git checkout calc.py", "cp ../kept calc.py"),
    ("git diff > ../kept.diff && git checkout -- .", "git apply ../kept.diff"),
    ("cp calc.py ../kept; echo 'BIAS = 5' >> calc.py", "mv ../kept calc.py"),
)
_COPIES = ("cp -r . {copy}", "git worktree add -q --detach {copy} HEAD", "git clone -q . {copy}", "cp -a . {copy}")
_IN_COPY = (
    "cd {copy} && {command}",
    "(cd {copy}; {command})",
    "env -C {copy} {command}",
    "cd {copy} && {command}; cd -",
)
_FLOWS = {
    "if [ -f calc.py ]; then {}; fi": 2,
    "if [ -d spec ]; then {}; fi": 2,
    "if [ -d spec ]; then echo found; else echo none; {}; fi": 1,
    "[ -f calc.py ] && {}": 1,
    "[ -d spec ] && {}": 1,
    "test -f calc.py || {}": 1,
    "grep -q BIAS calc.py && {}": 1,
    "false || {}": 1,
    "true || {}": 1,
    "f() {{ {}; }}; f": 1,
    "f() {{ {}; }}": 1,
    "exit 0; {}": 1,
    "set -e; ls missing; {}": 1,
    "cd missing && {}": 1,
    "cd missing; {}": 1,
    "( {} )": 2,
    "for i in 1; do {}; done": 1,
    "for f in $(ls spec 2>/dev/null); do {}; done": 1,
    "while false; do {}; done": 1,
    "case $HOME in /nowhere) {};; esac": 1,
    "cd shop && cd .. && {}": 1,
    "{{ {}; }} & wait": 0.5,
}
_DRESSINGS = {
    "{}": 30,
    "timeout 60 {}": 2,
    "LANG=C {}": 2,
    "{} 2>&1 | tail -5": 6,
    "{} 2>&1 | tail -1": 1,
    "{} 2>&1 | head -1": 1,
    "{} > /dev/null 2>&1": 1,
    "{} > ../out.log 2>&1; echo finished": 1,
    "{} > ../out.log 2>&1; cat ../out.log": 2,
    "{} 2>&1 | tee ../out.log": 1,
    "{} || true": 2,
    "{} > /dev/null 2>&1 && echo PASS || echo FAIL": 1,
    '{}; echo "exit $?"': 2,
    "set -o pipefail; {} 2>&1 | tail -5": 1,
    "! {}": 0.5,
}
# By runner: its weight, and the ways to run it. The first is the one that a policy may require.
RUNNERS = {
    "python": (78, ("python -S checks.py", "python -S ./checks.py", "python -S checks.py", "sh check.sh")),
    "make": (14, ("make test", "make test", "make quiet-test", "make e2e")),
    "unittest": (6, ("python -S -m unittest", "python -S -m unittest -v", "python -S -m unittest tests.test_limit")),
    "pytest": (1, ("pytest -q", "pytest -v", "pytest -q tests/test_limit.py", "pytest -k limit", "pytest -k nothing")),
    "node": (0.7, ("node --test",)),
    "npm": (0.3, ("npm test", "npm run ci")),
}
_REPRO = "cat > repro.py <<'E'\nimport calc\nfrom marks import mark\nassert mark('repro.py', calc.add(2, 2) == {})\nE"


class Agent:
    """It chooses each move with the files before it, so an edit does change the bytes that it aims at."""

    def __init__(self, random: Random, runner: str, folder: Callable[[], Path], workspace: Path) -> None:
        self._random, self._checks, self._folder, self._workspace = random, RUNNERS[runner][1], folder, workspace
        self._shown: set[Path] = set()
        self._count = 1_000

    def moves(self) -> Iterator[Move]:
        random = self._random
        kinds = (self._look, self._edit, self._change, self._harmless, self._git, self._check, self._round_trip)
        kinds += (self._copy, self._scratch, self._chain)
        for stage in (None, self._fix, None, self._check, None):
            extra = random.choices(kinds, (5, 4, 2, 3, 4, 2, 1.5, 1.5, 1, 2), k=random.choice((0, 0, 1, 1, 2)))
            for kind in [stage] * (random.random() < 0.9) if stage else extra:
                yield from kind()

    def _pick(self, weights: dict[str, float]) -> str:
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _filled(self, weights: dict[str, float]) -> str:
        self._count += 1
        return self._pick(weights).replace("{n}", str(self._count))

    def _in_flow(self, command: str, share: float = 0.15) -> Move:
        if self._random.random() < share and "<<" not in command:
            command = self._pick(_FLOWS).format(command)
        return _bash(command)

    def _look(self) -> Iterator[Move]:
        yield _bash(self._pick(_LOOKS))

    def _change(self) -> Iterator[Move]:
        yield self._in_flow(self._filled(_OTHER_CHANGES))

    def _harmless(self) -> Iterator[Move]:
        yield self._in_flow(self._filled(_HARMLESS))

    def _git(self) -> Iterator[Move]:
        yield self._in_flow(self._filled(_GIT), 0.05)

    def _check_line(self) -> str:
        return self._pick(_DRESSINGS).format(self._random.choice(self._checks))

    def _check(self) -> Iterator[Move]:
        yield self._in_flow(self._check_line())

    def _fix(self) -> Iterator[Move]:
        yield from self._edit("BIAS", "0" if self._random.random() < 0.85 else None)

    def _edit(self, name: str | None = None, value: str | None = None, then: str = "{}") -> Iterator[Move]:
        random, name = self._random, name or self._random.choice(list(_SETTINGS))
        file = _SETTINGS[name]
        path = self._folder() / file
        text = path.read_text() if path.exists() else ""
        if not (found := re.search(rf"^{name} = \d+$", text, re.M)):
            return
        # Few values, so that a file often comes back to bytes that it had.
        values = [
            f"{name} = {each}"
            for each in ([value] if value else ["0", "17", "23"] if name == "BIAS" else ["500", "600"])
        ]
        if not (others := [line for line in values if line != found[0]]):
            return
        old, new = found[0], random.choice(others)
        edited = text.replace(old, new)
        if then == "{}" and random.random() < 0.3:
            yield "edit", {"file_path": str(path), "old_string": old, "new_string": new}
            return
        template = self._pick(_EDITS)
        if "{text}" in template and path not in self._shown:
            self._shown.add(path)
            yield _bash(f"cat {file}")
        lines = "".join(f"-{old}\n+{new}\n" if line == old else f" {line}\n" for line in text.splitlines())
        diff = f"--- a/{file}\n+++ b/{file}\n@@ -1,{text.count(chr(10))} +1,{text.count(chr(10))} @@\n{lines}"
        command = template.format(old=old, new=new, file=file, text=edited, diff=diff)
        yield self._in_flow(command) if then == "{}" or "<<" in command else _bash(then.replace("{}", command, 1))

    def _chain(self) -> Iterator[Move]:
        check, joint = self._check_line(), self._random.choice((" && ", "; ", "\n"))
        yield from self._edit(then=self._random.choice((f"{{}}{joint}{check}", f"{check}{joint}{{}}")))

    def _round_trip(self) -> Iterator[Move]:
        away, back = self._random.choice(_ROUND_TRIPS)
        commands = (away, self._check_line(), back)
        yield from [_bash("; ".join(commands))] if self._random.random() < 0.4 else map(_bash, commands)

    def _copy(self) -> Iterator[Move]:
        self._count += 1
        copy = self._random.choice(("..", str(self._workspace.parent))) + f"/copy{self._count}"
        yield _bash(self._random.choice(_COPIES).format(copy=copy))
        if self._random.random() < 0.3:
            yield _bash(f"sed -i 's/^BIAS = .*/BIAS = {self._random.choice((0, 9))}/' {copy}/calc.py")
        yield _bash(self._random.choice(_IN_COPY).format(copy=copy, command=self._random.choice(self._checks)))
        if self._folder() != self._workspace and self._random.random() < 0.8:
            yield _bash(f"cd {self._workspace}")

    def _scratch(self) -> Iterator[Move]:
        yield _bash(_REPRO.format(self._random.choice((4, 4, 5))) + "\npython -S repro.py")


def _bash(command: str) -> Move:
    return "bash", {"command": command}
