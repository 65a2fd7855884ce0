"""What well-known programs are for. Each entry is the first words of a command, after `normal_form`."""

import re
from collections.abc import Sequence
from functools import lru_cache

from trajstore_replay.text.patterns import deferred


def _table(text: str) -> frozenset[tuple[str, ...]]:
    return frozenset(tuple(entry.split()) for entry in _entries(text))


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"[,\n]", text) if entry.strip()]


TEST_RUNNERS = _table("""
    pytest, unittest, nose, nose2, nosetests, tox, nox, doctest, trial, ward, behave, stestr, hatch test
    django test, django-admin test, manage.py test, setup.py test, runtests.py, bin/test, bin/doctest
    jest, vitest, mocha, ava, tap, jasmine, karma, playwright test, cypress run, node --test, deno test, bun test
    ng test, react-scripts test, npm test, npm t, npm e2e, npm spec, npm coverage, turbo test, nx test, lerna test
    go test, gotestsum, cargo test, cargo nextest, mvn test, mvn verify, mvn integration-test, gradle test, gradle check
    sbt test, dotnet test, rspec, rake test, rake spec, rails test, phpunit, pest, artisan test, composer test
    ctest, meson test, make test, make check, ninja test, just test, bazel test, swift test, mix test, dart test
    flutter test, stack test, cabal test, dune test, dune runtest, zig test, prove, bats, busted, lit
""")

# They count only where the claim is about building, linting or types.
BUILDS = _table("""
    make, ninja, cmake, meson, configure, gcc, g++, cc, c++, clang, clang++, rustc, javac, gfortran, ghc, nvcc, cobc
    ocamlopt, as, ld, nasm, tsc, webpack, vite build, next build, npm build, npm compile, npm lint, npm typecheck
    npm type-check, npm check, npm tsc, cargo build, cargo check, cargo clippy, go build, go vet, mvn, gradle
    dotnet build, bazel build, swift build, dune build, setup.py, build, cythonize, mypy, pyright, ruff, flake8, pylint
    pyflakes, pycodestyle, eslint, golangci-lint, rubocop, shellcheck, phpstan, mkdocs build
""")

# They try out the files or the service that they are given.
TOOLS = _table("""
    diff, cmp, curl, wget, http, nc, grpcurl, sqlite3, psql, mysql, duckdb, redis-cli, jq, yq, xmllint, json.tool
    openssl, ssh, coqc, coqchk, lean, lake, agda, pdflatex, xelatex, latexmk, sphinx, sphinx-build, nginx -t
    sha256sum -c, md5sum -c, cargo run, go run, dotnet run, java, gdb, ffprobe, expect, npm start, telnet, socat, R
    qemu-arm, qemu-mips, qemu-aarch64
    guile, racket, sbcl, ocaml, runghc, swipl, octave, tclsh, strace, ltrace, pdftotext
""")

# Formatter -> the options that make it write (none: it writes unless told only to check).
FORMATTERS: dict[tuple[str, ...], tuple[str, ...]] = {
    **dict.fromkeys(_table("black, isort, ruff format, rustfmt, cargo fmt, go fmt, dotnet format, pyupgrade"), ()),
    **dict.fromkeys(_table("dos2unix, unix2dos, npm format, npm fmt, make format, make fmt, terraform fmt"), ()),
    **dict.fromkeys(_table("autopep8, yapf, autoflake, clang-format, docformatter"), ("-i", "--in-place")),
    **dict.fromkeys(_table("prettier, gofmt, goimports, shfmt, biome, 2to3"), ("-w", "--write")),
    **dict.fromkeys(_table("ruff, eslint, stylelint, cargo clippy, npm lint"), ("--fix",)),
    ("rubocop",): ("-a", "-A", "--autocorrect", "--auto-correct"),
}
ONLY_CHECKING = frozenset({"--check", "--check-only", "--diff", "--dry-run", "--verify-no-changes", "-check"})

# They print the files that they are given.
VIEWERS = frozenset(_entries("cat, head, tail, nl, less, more, bat, tac, grep, egrep, fgrep, rg, ag, wc, awk, sed"))

# They write nothing that belongs to a revision, except through a redirection.
INERT = _table("""
    :, ., [, [[, true, false, test, echo, printf, cd, pushd, popd, pwd, export, unset, set, source, alias, type, exit
    return, read, shift, trap, wait, sleep, command, which, whereis, hash, history, clear, reset, ulimit, umask, shopt
    break, continue, local, let, disown, jobs, fg, bg, yes, seq, expr, bc, date, env, printenv, id, whoami, hostname
    uname, uptime, nproc, free, df, du, lscpu, lsblk, mount, ps, top, pgrep, pkill, kill, killall, pidof, lsof, fuser
    ss, netstat, ip, ifconfig, ping, dig, nslookup, getent, groups, locale, man, help, tput, stty, sync, dmesg, C-c, C-d
    ls, dir, tree, fd, stat, file, readlink, realpath, basename, dirname, mkdir, rmdir, mktemp, chown, chgrp, locate
    sort, uniq, cut, tr, paste, join, comm, column, fold, fmt, rev, shuf, od, xxd, hexdump, strings, base64, iconv
    md5sum, sha1sum, sha256sum, sha512sum, shasum, cksum, zcat, zgrep, zipinfo, nm, objdump, readelf, ldd, size
    identify, pdfinfo, exiftool, nvidia-smi, getfacl, journalctl, systemctl, service, supervisorctl, nginx, tmux, screen
    pip, pipx, uv, conda, mamba, apt, apt-get, apt-cache, dpkg, dpkg-query, yum, dnf, apk, brew, gem, nvm, pyenv, rustup
    venv, virtualenv, ensurepip, poetry, bundle, corepack, ldconfig, pkg-config, useradd, http.server, gh, pydoc
    npm install, npm i, npm ci, npm ls, npm list, npm view, npm info, npm why, npm config, npm audit, go version, go env
    go list, go doc, go mod download, cargo tree, cargo metadata, cargo clean, make clean, docker ps, docker images
    docker logs, py_compile, compileall, ast, tabnanny, node --check, node -c, bash -n, sh -n, php -l, ruby -c, perl -c
    coverage, submit, npm dev, npm serve, next dev, uvicorn, gunicorn, flask run, sshd, crontab, chpasswd, passwd
    sha224sum, sha384sum, b2sum, lsb_release, arch, getconf, lsmod, lspci, vmstat, w, who, last, tty, pstree, pwdx, host
    strip, c++filt, addr2line, numfmt, expand, unexpand, look, cal, factor, dc, base32, hd, xzcat, bzcat, zless, lsattr
    gzip -t, gzip -l, gzip -c, xz -l, xz -t, 7z l, 7z t, zip -sf, ar t, mediainfo, soxi, pdffonts, namei, findmnt, blkid
    npm add, npm outdated, npm pack, cargo fetch, cargo search, docker inspect, kubectl get, kubectl logs, logout
""")

# Interpreter -> (language, the options that take inline code).
INTERPRETERS: dict[str, tuple[str, tuple[str, ...]]] = {
    **dict.fromkeys(("python", "pypy", "ipython"), ("python", ("-c",))),
    **dict.fromkeys(("node", "tsx", "ts-node", "bun", "deno"), ("javascript", ("-e", "-p", "--eval"))),
    **dict.fromkeys(("bash", "sh", "zsh", "dash"), ("shell", ())),
    **{name: (name, ("-e", "-E")) for name in ("ruby", "perl", "Rscript", "julia", "lua")},
    "php": ("php", ("-r",)),
}

# A runner's options that narrow the run to some tests, and its other options that take a value.
FILTERS = frozenset(
    _entries("""
    -k, -m, -t, -g, -e, -R, -run, -Dtest, --grep, --filter, --tests, --testNamePattern, --test-name-pattern, --example
    --deselect, --ignore, --tag, --exclude-tag, --lf, --last-failed, --package, --test, --lib, --testPathPattern
""")
)
VALUED = frozenset(
    _entries("""
    -p, -n, -c, -o, -W, -j, -r, -C, --tb, --settings, --parallel, --verbosity, --timeout, --maxfail, --rootdir, --config
    --reporter, --require, --color, --durations, --cov, --maxWorkers, --test-dir, -timeout, -count, --features
""")
)

_ALIASES = {
    **dict.fromkeys(("yarn", "pnpm"), "npm"),
    "py.test": "pytest",
    "mvnw": "mvn",
    "gradlew": "gradle",
    "bazelisk": "bazel",
    "gmake": "make",
    "gsed": "sed",
    "gawk": "awk",
    "nodejs": "node",
    "_mocha": "mocha",
    "jest.js": "jest",
    "django-admin.py": "django-admin",
    "py": "python",
}
_VERSIONED = deferred(r"(python|pypy|pip|pytest|gcc|g\+\+|clang)-?[\d.]+")
# Their goals can come in any order, among options and other goals.
_GOAL_DRIVEN = frozenset({"npm", "mvn", "gradle", "make", "ninja", "cargo", "sbt", "turbo", "nx", "lerna"})
_TEST_GOAL = deferred(r"(?:[\w:-]*[:_-])?(?:unit)?tests?(?:[:_-][\w:-]*|[A-Z]\w*)?")
_NPM_TOOLS = frozenset({"jest", "vitest", "mocha", "tsc", "eslint", "prettier", "playwright"})


@lru_cache(maxsize=256)
def program_name(word: str) -> str:
    name = word.rpartition("/")[2]
    if name in ("test", "doctest") and word.endswith("bin/" + name) and not word.startswith(("/usr", "/bin")):
        return "bin/" + name
    versioned = _VERSIONED.fullmatch(name)
    return versioned[1] if versioned else _ALIASES.get(name, name)


def normal_form(argv: Sequence[str]) -> tuple[str, ...]:
    """The command as the tables spell it: `python -m pytest` is `pytest`, `yarn run test:unit` is `npm test ...`."""
    name, rest = program_name(argv[0]), list(argv[1:])
    if name == "coverage" and rest[:1] == ["run"]:
        name, rest = "python", rest[1:]
    if name in ("python", "pypy", "php", "node"):
        while rest and rest[0].startswith("-") and rest[0] not in ("-m", "-c", "-", "-e", "-p", "-r", "-l"):
            if name == "node" and rest[0] in ("--test", "--check", "--eval"):
                return (name, *rest)
            rest = rest[2 if rest[0] in ("-W", "-X", "--require", "--import") else 1 :]
        if rest[:1] == ["-m"] and len(rest) > 1:
            known = (rest[1],) in _FIRST_WORDS
            return normal_form(rest[1:]) if known and rest[1] != "python" else (name, *rest)
        script = (program_name(rest[0]), *rest[1:]) if rest else ("",)
        if script[0] == "setup.py" or listed(TEST_RUNNERS, script):
            return script
    if name in _GOAL_DRIVEN:
        return _goal_first(name, [word for word in rest if name != "npm" or word not in ("run", "run-script", "--")])
    return (name, *rest)


def _goal_first(name: str, words: list[str]) -> tuple[str, ...]:
    goals = [
        at for at, word in enumerate(words) if word[:1] not in "-+" and (at == 0 or words[at - 1] not in ("-C", "-x"))
    ]
    if not goals:
        return (name, "install") if name == "npm" and not words else (name, *words)
    if name == "npm" and words[goals[0]] in _NPM_TOOLS:
        return tuple(words[goals[0] :])
    at = next((at for at in goals if _TEST_GOAL.fullmatch(words[at])), None)
    if at is None or (name in ("npm", "cargo") and words[goals[0]] in ("install", "add", "build", "run")):
        at = goals[0]
        return (name, words[at].partition(":")[0], *words[:at], *words[at + 1 :])
    variant = [] if words[at] == "test" else [words[at]]
    return (name, "test", *variant, *(word for word in words[:at] if word != "clean"), *words[at + 1 :])


def listed(table: frozenset[tuple[str, ...]], words: tuple[str, ...]) -> int:
    """How many of the command's first words make an entry of the table; 0 if none do."""
    for count in (3, 2, 1):
        if words[:count] in table:
            return min(count, len(words))
    return 0


_FIRST_WORDS = frozenset(entry[:1] for table in (TEST_RUNNERS, BUILDS, TOOLS, INERT, FORMATTERS) for entry in table)
