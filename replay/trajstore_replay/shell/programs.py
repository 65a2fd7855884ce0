"""What well-known programs do. Each entry is the first words of a command in its `normal_form`; the longest counts.

A program that is in no table may do anything.
"""

import re
from typing import Literal

# "reads": it writes nothing that belongs to a revision, except through a redirection. "views": it prints its files.
# "build": also linters and type checkers. "tool": it tries out the files or the service that it is given.
# "formats": it changes only layout. "fixes": a check that may also rewrite what it checks. "writes": it may write.
Role = Literal["reads", "views", "tests", "build", "tool", "launcher", "formats", "fixes", "writes"]
Words = tuple[str, ...]


def entries(text: str) -> list[Words]:
    return [tuple(entry.split()) for entry in re.split(r"[,\n]", text) if entry.strip()]


def _each(program: str, subcommands: str) -> str:
    return "".join(f", {program} {subcommand}" for subcommand in subcommands.split())


_TESTS = """
    pytest, unittest, nose, nose2, nosetests, tox, nox, doctest, trial, ward, behave, stestr, hatch test
    django test, django-admin test, manage.py test, setup.py test, runtests.py, bin/test, bin/doctest
    jest, vitest, mocha, ava, tap, tape, jasmine, karma, playwright test, cypress run, node --test, deno test, bun test
    ng test, react-scripts test, go test, gotestsum, ginkgo, cargo test, cargo nextest, mvn test, mvn verify
    mvn integration-test, gradle test, gradle check, sbt test, dotnet test, rspec, rails test, phpunit, pest
    artisan test, ctest, meson test, bazel test, swift test, mix test, dart test, flutter test, stack test, cabal test
    dune test, dune runtest, zig test, prove, bats, busted, lit
"""
_BUILDS = """
    cmake, meson, configure, gcc, g++, cc, c++, clang, clang++, rustc, javac, gfortran, ghc, nvcc, cobc, ocamlopt, as
    ld, nasm, tsc, vue-tsc, tsgo, tsup, esbuild, rollup, webpack, vite build, next build, astro build, bun build
    ng build, cargo build, cargo check, cargo clippy, cargo doc, go build, go vet, go install, mvn, gradle, dotnet build
    bazel build, swift build, dune build, zig build, mix compile, setup.py, build, uv build, cythonize, mkdocs build
    docker build, docker compose build, mypy, pyright, basedpyright, ty check, pyrefly, ruff, flake8, pylint, pyflakes
    pycodestyle, bandit, lint-imports, eslint, oxlint, stylelint, biome, next lint, ng lint, deno lint, deno check
    svelte-check, astro check, knip, golangci-lint, staticcheck, govulncheck, rubocop, shellcheck, phpstan, actionlint
    hadolint, yamllint, markdownlint, codespell, swiftlint, terraform validate, autopep8, yapf, autoflake
    clang-format, docformatter, prettier, gofmt, gofumpt, goimports, shfmt, 2to3
"""
_TOOLS = """
    diff, cmp, curl, wget, http, nc, grpcurl, sqlite3, psql, mysql, duckdb, redis-cli, jq, yq, xmllint, json.tool
    openssl, ssh, coqc, coqchk, lean, lake, agda, pdflatex, xelatex, latexmk, sphinx, sphinx-build, nginx -t
    sha256sum -c, md5sum -c, gdb, ffprobe, telnet, socat, qemu-arm, qemu-mips, qemu-aarch64, pdftotext
"""
_LAUNCHERS = """
    cargo run, go run, dotnet run, swift run, zig run, java, expect, R, guile, racket, sbcl, ocaml, runghc, swipl
    octave, tclsh, strace, ltrace
"""
_FORMATTERS = """
    black, isort, ruff format, rustfmt, cargo fmt, go fmt, golangci-lint fmt, dotnet format, terraform fmt, deno fmt
    dprint fmt, dart format, mix format, zig fmt, stylua, taplo fmt, swiftformat, dune fmt, strip
"""
_WRITERS = """
    npm audit fix, gh issue develop, gh gist clone, cargo fix, go generate, nvm run, vitest init, karma init
    jasmine init, stestr init, ginkgo bootstrap, ginkgo generate
"""
_VIEWERS = "cat, head, tail, nl, less, more, bat, tac, grep, egrep, fgrep, rg, ag, wc, awk, rtk read"
_READERS = (
    """
    :, [, [[, true, false, test, echo, printf, cd, pushd, popd, pwd, export, declare, readonly, unset, set, alias, type
    read, shift, trap, wait, sleep, command, which, whereis, hash, history, clear, reset, ulimit, umask, shopt, exec
    local, let, disown, jobs, fg, bg, yes, seq, expr, bc, date, env, printenv, id, whoami, hostname, deactivate, uuidgen
    uname, uptime, nproc, free, df, du, lscpu, lsblk, mount, ps, top, pgrep, pkill, kill, killall, pidof, lsof, fuser
    ss, netstat, ip, ifconfig, ping, dig, nslookup, getent, groups, locale, man, help, tput, stty, sync, dmesg, C-c, C-d
    ls, dir, tree, eza, fd, stat, file, readlink, realpath, basename, dirname, rmdir, mktemp, chown, chgrp, locate, cloc
    sort, uniq, cut, tr, paste, join, comm, column, fold, fmt, rev, shuf, od, xxd, hexdump, strings, base64, iconv
    md5sum, md5, sha1sum, sha224sum, sha256sum, sha384sum, sha512sum, shasum, cksum, b2sum, zcat, zgrep, zipinfo, nm
    objdump, readelf, ldd, size, identify, pdfinfo, nvidia-smi, getfacl, journalctl, systemctl, service, supervisorctl
    nginx, pip, pipx, conda, mamba, apt, apt-get, apt-cache, dpkg, dpkg-query, yum, dnf, apk, brew, gem, nvm, fnm, pyenv
    rustup, asdf, venv, virtualenv, ensurepip, corepack, ldconfig, pkg-config, useradd, http.server, pydoc, py_compile
    compileall, ast, tabnanny, node --check, node -c, bash -n, sh -n, php -l, ruby -c, perl -c, coverage, submit
    next dev, vite, uvicorn, gunicorn, flask run, sshd, crontab, chpasswd, passwd, lsb_release, arch, getconf, lsmod
    lspci, vmstat, w, who, last, tty, pstree, pwdx, host, c++filt, addr2line, numfmt, expand, unexpand, look, cal
    factor, dc, base32, hd, xzcat, bzcat, zless, lsattr, gzip -t, gzip -l, gzip -c, xz -l, xz -t, 7z l, 7z t, zip -sf
    ar t, mediainfo, soxi, pdffonts, namei, findmnt, blkid, logout, open, xdg-open, pbcopy, pbpaste, sw_vers, launchctl
    go mod download, go mod why, go mod graph, go mod verify, go tool cover, golangci-lint version, golangci-lint help
    golangci-lint cache, golangci-lint linters, golangci-lint config, vitest list, terraform plan, terraform show
    tokei, tox list, tox config, nox list, stestr list, cargo nextest list, swift test list, ginkgo labels
    """
    + _each(
        "npm", "install ci ls list view info why explain config audit outdated pack whoami search cache pm bin root"
    )
    + _each("uv", "sync pip venv python tree tool cache export")
    + _each("poetry", "install show env config check shell")
    + _each("bundle", "install list show info check config")
    + _each("composer", "install show validate")
    + _each("go", "version env list doc clean help")
    + _each("cargo", "tree metadata clean fetch search install version audit")
    + _each("mise", "install trust tasks ls list current doctor which where env activate version")
    + _each("docker", "ps images logs inspect info version pull stop start restart rm rmi stats port network volume")
    + _each("docker compose", "ps logs config down stop pull")
    + _each("kubectl", "get logs describe top config version")
    + _each("tmux", "ls list-sessions capture-pane kill-session has-session")
    + _each("rtk", "gain discover json deps log smart")
    + _each("gh", "api auth issue label project search status workflow browse gist secret variable cache")
    + _each("gh pr", "view list create edit diff checks status comment review ready close reopen merge")
    + _each("gh run", "view list watch rerun cancel")
    + _each("gh repo", "view list")
    + _each("gh release", "view list create edit upload")
    + _each("glab", "api issue ci")
)

ROLES: dict[Words, Role] = {
    **dict.fromkeys(entries(_READERS), "reads"),
    **dict.fromkeys(entries(_VIEWERS), "views"),
    **dict.fromkeys(entries(_TESTS), "tests"),
    **dict.fromkeys(entries(_BUILDS), "build"),
    **dict.fromkeys(entries(_TOOLS), "tool"),
    **dict.fromkeys(entries(_LAUNCHERS), "launcher"),
    **dict.fromkeys(entries(_FORMATTERS), "formats"),
    **dict.fromkeys(entries("pre-commit, prek, lint-staged, lefthook run, pyupgrade"), "fixes"),
    **dict.fromkeys(entries(_WRITERS), "writes"),
}

# With one of these options, these programs have this role instead. The first row that fits is used.
_SWITCHES: tuple[tuple[str, str, Role], ...] = (
    (_FORMATTERS, "--check --check-only --diff --verify-no-changes -check --set-exit-if-changed", "build"),
    ("gofmt", "-r", "writes"),
    ("autopep8, yapf, clang-format, docformatter", "-i --in-place", "formats"),
    ("prettier, gofmt, gofumpt, goimports, shfmt, biome format", "-w --write", "formats"),
    (_BUILDS, "--fix --fix-only --unsafe-fixes --write --apply --apply-unsafe --write-changes --add-noqa", "fixes"),
    ("rubocop", "-a -A -x --autocorrect --autocorrect-all --auto-correct", "fixes"),
    ("autoflake, 2to3, codespell, markdownlint", "-i --in-place -w -f", "fixes"),
    ("isort", "-a --add-import --rm --remove-import", "writes"),
    (_TESTS + ", tsc", "--init --generate-configuration", "writes"),
    ("mvn", "-DskipTests -DskipTests=true -Dmaven.test.skip -Dmaven.test.skip=true", "build"),
    ("stack test, zig test", "--no-run-tests --test-no-exec", "build"),
    (_TESTS, "--collect-only --showconfig --list-reporters --list-suites --list-groups --print-labels", "reads"),
    ("pytest", "--co --fixtures --fixtures-per-test --markers --setup-plan --setup-only --cache-show", "reads"),
    ("jest", "--clearCache", "reads"),
    ("dotnet test", "-t", "reads"),
    ("bats", "-c --count", "reads"),
    ("prove", "-D --dry", "reads"),
    ("jest, playwright test, cargo test, just, task", "--listTests --showConfig --list --summary -l", "reads"),
    ("go test", "-list -c -n -count=0", "reads"),
    ("ctest, tox, nox", "-N --show-only -l --list --notest", "reads"),
    ("make, ninja, just", "-n --just-print", "reads"),
    ("make", "-q", "reads"),
    ("yq", "-i --inplace", "writes"),
    ("npm audit", "--fix", "writes"),
    ("npm config, poetry config, bundle config", "--local --location=project", "writes"),
    ("psql", "-o --output", "writes"),
    ("fd", "-x -X --exec --exec-batch", "writes"),
    ("curl", "-O --remote-name", "writes"),
    ("gh pr merge", "-d --delete-branch", "writes"),
)
SWITCHES: dict[Words, list[tuple[frozenset[str], Role]]] = {}
for _programs, _options, _role in _SWITCHES:
    for _program in entries(_programs):
        SWITCHES.setdefault(_program, []).append((frozenset(_options.split()), _role))
SWITCHED = frozenset(program[0] for program in SWITCHES)
# With one of these, any program only tells what it would do.
ASKING = frozenset({"--help", "--list-tests", "--no-run", "--dry-run"})

# The options and variables that tell a test runner to store what it gets as what it expects.
UPDATES_EXPECTATIONS = (
    r"(?i)(?:--?(?:[\w-]*update[\w-]*|force-regen|regen-all|auto-promote|inline-snapshot(?==.*(?:fix|create)))"
    r"|UPDATE_?(?:SNAP|GOLDEN|EXPECT)\w*|(?:SNAPSHOTS?|GOLDEN|INSTA)_UPDATE)(?:=(?!(?:0|false|no|none)?$).*)?"
)
UPDATING_WITH_U = frozenset({"jest", "vitest", "bun", "playwright", "ava", "react-scripts", "npm"})

# The files that these may write, and no others.
MANIFESTS: dict[Words, Words] = {
    **dict.fromkeys(
        entries(_each("npm", "add remove rm uninstall update upgrade up dedupe version")), ("package.json",)
    ),
    **dict.fromkeys(entries("uv add, uv remove, poetry add, poetry remove, pdm add"), ("pyproject.toml",)),
    **dict.fromkeys(entries("go get, go mod"), ("go.mod", "go.sum")),
    **dict.fromkeys(entries("cargo add, cargo remove, cargo update"), ("Cargo.toml", "Cargo.lock")),
    **dict.fromkeys(entries("bundle add, bundle update"), ("Gemfile", "Gemfile.lock")),
    **dict.fromkeys(entries("composer require, composer update"), ("composer.json", "composer.lock")),
    **dict.fromkeys(entries("poetry lock, poetry update"), ("poetry.lock",)),
    ("uv", "lock"): ("uv.lock",),
    ("mise", "use"): ("mise.toml",),
    **dict.fromkeys(entries("pyenv local, uv python pin"), (".python-version",)),
    **dict.fromkeys(entries("asdf local, asdf set"), (".tool-versions",)),
}

# How a program that may write says that it did not.
CHANGED_NOTHING = {
    "biome": r"\A(?![\s\S]*Fixed \d)[\s\S]*No fixes applied",
    "ruff": r"\A(?![\s\S]*(?:\d fixed|Fixed \d|reformatted))[\s\S]*(?:All checks passed!|left unchanged)",
    "black": r"\A(?![\s\S]*reformatted)[\s\S]*left unchanged",
    **dict.fromkeys(("pre-commit", "prek"), r"\A(?![\s\S]*(?:Failed|were modified))[\s\S]*\.Passed"),
}

# How a linter says that all it found is a matter of layout. Its fixer then works as a formatter.
ONLY_LAYOUT_WRONG = {
    "biome": r"\A(?![\s\S]*(?:lint/\w+/|× (?!Formatter|The imports|Some errors)))[\s\S]*× (?:Formatter|The imports)",
    "ruff": r"\A(?![\s\S]*\b(?!I001|W29\d|W391)[A-Z]{1,4}\d{3}\b)[\s\S]*\b(?:I001|W29\d|W391)\b",
}

# The options by which these are told where to save.
SAVING = {
    **dict.fromkeys(("sort", "iconv", "shuf", "base64", "tree", "uv"), r"-[a-zA-Z]*o|--output(?:-file)?"),
    **dict.fromkeys(("curl", "xmllint"), r"-[a-zA-Z]*o|--output"),
    "wget": r"-[a-z]*[oO]|--output-document",
    "openssl": r"-(?:key)?out",
    "docker": r"-o|--output",
}
# These fill the file or the folder that such an option names.
FILLING: dict[Words, Words] = {
    **dict.fromkeys(entries("pip install, uv pip install"), ("-t", "--target", "--prefix", "--root")),
    **dict.fromkeys(entries("conda env export, mamba env export"), ("-f", "--file")),
}
# These save to their second operand. With each, its options that take a value.
SAVING_TO_OPERAND: dict[str, Words] = {
    "uniq": ("-f", "-s", "-w"),
    "xxd": ("-c", "-g", "-l", "-n", "-o", "-s"),
    "json.tool": ("--indent",),
}
# Options whose value is the folder that the program works in.
FOLDER_OPTIONS: dict[str, Words] = {
    **dict.fromkeys(("make", "go"), ("-C", "--directory")),
    "npm": ("--prefix", "--cwd", "-C", "--dir"),
    "mise": ("-C", "--cd"),
    "just": ("-d", "--working-directory"),
    "task": ("-d", "--dir"),
    "gradle": ("-p", "--project-dir"),
}

# Interpreter -> (language, the options that take inline code).
INTERPRETERS: dict[str, tuple[str, Words]] = {
    **dict.fromkeys(("python", "pypy", "ipython"), ("python", ("-c",))),
    **dict.fromkeys(("node", "tsx", "ts-node", "bun", "deno"), ("javascript", ("-e", "-p", "--eval", "eval"))),
    **dict.fromkeys(("bash", "sh", "zsh", "dash", "source", "."), ("shell", ())),
    **{name: (name, ("-e", "-E", "-ne", "-pe", "-lne")) for name in ("ruby", "perl", "Rscript", "julia", "lua")},
    "php": ("php", ("-r",)),
}

# Programs whose subcommands are the project's own tasks, unless a table above lists them.
TASK_RUNNERS = frozenset(
    {"npm", "make", "just", "mise", "task", "ninja", "rake", "composer", "turbo", "nx", "lerna", "poe"}
)


def listed(words: Words) -> Words:
    """The longest entry of `ROLES` or `MANIFESTS` with which the command begins; () if there is none."""
    if words[0] in _WITH_SUBCOMMANDS:
        for entry in (words[:3], words[:2]):
            if entry in ROLES or entry in MANIFESTS:
                return entry
    return words[:1] if words[:1] in ROLES else ()


def is_program(name: str) -> bool:
    return (name,) in ROLES or name in _WITH_SUBCOMMANDS


_WITH_SUBCOMMANDS = frozenset(entry[0] for entry in (*ROLES, *MANIFESTS) if len(entry) > 1)
