"""Findings about what the gates run.

Only the old tree is walked: a gate can come to run something else only through a change to
something that it ran before.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache

from treadle.core.text import one_line, some
from treadle.guards.change import Reader, decode
from treadle.guards.languages import SHELL, language_of
from treadle.guards.recipes import recipes
from treadle.guards.settings import TOOLS, parsed, setting
from treadle.guards.shell import commands_in, inside, join, upwards
from treadle.guards.suite import tests_in

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "source", "."}
_INTERPRETERS = r"python[\d.]*|pypy3?|node|tsx|ts-node|deno|ruby|perl|php|lua|pwsh|Rscript"
_PACKAGERS = {"npm", "yarn", "pnpm", "bun"}
_RECIPE_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}
_SCRIPT = r"\.(?:py|sh|[cm]?[jt]s|rb)$"
_DEEPEST = 20


def changed_gates(
    paths: Sequence[str], before: Reader, after: Reader, commands: Sequence[str], folder: str = ""
) -> list[str]:
    """One sentence for each script, entry or setting that `commands` run and that changed."""
    if not paths or not commands:
        return []
    walk = _Walk(set(paths), before, after)
    findings: dict[str, str] = {}
    for command in commands:
        for finding in walk.shell(command, join("", folder)):
            gate = one_line(command, 80)
            findings.setdefault(finding, one_line(f"{finding}; the check `{gate}` uses it.", 600))
    return list(findings.values())


class _Walk:
    """Each method follows one kind of thing, and yields what it finds changed."""

    def __init__(self, changed: set[str], before: Reader, after: Reader) -> None:
        self.changed = changed
        self.before: Reader = cache(lambda path: before(path) if inside(path) else None)
        self.after = after
        self.seen: set[tuple[str, str, str]] = set()
        self.depth = 0

    def shell(self, text: str, folder: str, home: str = "") -> Iterator[str]:
        """`home` is the script's own folder, which a variable that starts a path often holds."""
        if (text, folder, home) in self.seen or self.depth > _DEEPEST:
            return
        self.seen.add((text, folder, home))
        self.depth += 1
        outer: list[str] = []
        for words in commands_in(text):
            if words[0] in ("(", "pushd"):
                outer.append(folder)
            if words[0] in (")", "popd"):
                folder = outer.pop() if outer else folder
            elif words[0] in ("cd", "pushd") and words[1:]:
                known = words[-1].startswith("$HERE") or "$" not in words[-1]
                folder = _places(words[-1], folder, home)[0] if known else folder
            else:
                yield from self.command(words, folder, home)
        self.depth -= 1

    def command(self, words: Sequence[str], folder: str, home: str) -> Iterator[str]:
        program, args = words[0], list(words[1:])
        name = posixpath.basename(program)
        if name in _SHELLS or re.fullmatch(_INTERPRETERS, name):
            yield from self.interpreter(name, args, folder, home)
        elif name in _PACKAGERS:
            yield from self.packager(name, args, folder)
        elif name in _RECIPE_FILES:
            yield from self.book(name, args, folder)
        elif name in TOOLS:
            yield from self.tool(name, args, folder)
        elif name in ("run-s", "run-p", "npm-run-all"):
            for pattern in args:
                yield from self.package_script(pattern, folder)
        if "/" in program or re.search(_SCRIPT, program):
            for path in _places(program, folder, home):
                yield from self.script(path, folder, not re.search(r"\.(?!sh|bash)\w+$", name))

    def interpreter(self, name: str, args: list[str], folder: str, home: str) -> Iterator[str]:
        is_shell = name in _SHELLS
        valued = "-[a-z]*o" if is_shell else "-[WXr]|--require|--import|--loader"
        for previous, arg in zip(["", *args], args, strict=False):
            if is_shell and re.fullmatch(r"-[a-z]*c", previous):
                yield from self.shell(arg, folder, home)
            elif previous == "-m" and not is_shell:
                yield from self.module(arg, args[args.index("-m") + 2 :], folder)
            elif arg in (("-n",) if is_shell else ("-c", "-e", "-p", "--check", "--test", "test")):
                return
            elif arg.startswith("-") or arg == "run" or re.fullmatch(valued, previous):
                continue
            else:
                for path in _places(arg, folder, home):
                    yield from self.script(path, folder, is_shell)
            return

    def module(self, name: str, args: list[str], folder: str) -> Iterator[str]:
        # A local module of the same name would run in the tool's place.
        path = join(folder, name.replace(".", "/") + ".py")
        if name in TOOLS:
            yield from self.tool(name, args, folder)
            if path in self.changed and self.before(path) is None:
                yield f"The new file {path} takes the place of {name}"
        elif re.search("check|test|verify|lint", name):
            yield from self.script(path, folder, False)

    def script(self, path: str, folder: str, may_be_shell: bool) -> Iterator[str]:
        if path in self.changed and (old := self.before(path)) is not None:
            new = self.after(path)
            if new is None:
                yield f"The script {path} was deleted"
            elif new != old and not _only_tests_differ(path, old, new):
                yield f"The script {path} was edited"
        if may_be_shell and not re.search(r"(?:^|/)(?:\.?venv|node_modules)/", path):
            text = decode(self.before(path)) or ""
            if "\0" not in text and not re.match(r"#!(?!.*sh\b)", text):
                yield from self.shell(text, folder, posixpath.dirname(path))

    def tool(self, name: str, args: list[str], folder: str) -> Iterator[str]:
        folders = upwards(folder)
        # Tools also look for settings from their arguments upwards.
        folders += [above for arg in args for above in upwards(join(folder, arg))]
        flags = ("-c", "--config", "--config-file", "--rcfile", "--project")
        given, _ = _option(args, (*flags, "-p") if name == "tsc" else flags)
        places = [place.partition("#") for place in TOOLS[name].split()]
        for path in sorted(self.changed):
            parent, _, base = path.rpartition("/")
            is_given = bool(given) and path == join(folder, given)
            if parent not in folders and not is_given:
                continue
            sections = [section for glob, _, section in places if fnmatchcase(base, glob)]
            for section in sections or [""] * is_given:
                old, new = (setting(read, path, section) for read in (self.before, self.after))
                if (old or None) != (new or None):
                    yield f"The configuration of {name} in {path} was changed"
        if name == "coverage" and args[:1] == ["run"]:
            yield from self.interpreter("python", args[1:], folder, "")

    def packager(self, name: str, args: list[str], folder: str) -> Iterator[str]:
        own = args[: args.index("--")] if "--" in args else args
        place, own = _option(own, ("--prefix", "--cwd", "--dir", "-C", "--workspace", "-w"))
        folder = join(folder, place)
        words = [arg for arg in own if not arg.startswith("-")]
        if words[:1] in (["run"], ["run-script"]):
            words = words[1:]
        elif name == "bun" and words[:1] == ["test"]:
            return
        elif words[:1] == ["t"]:
            words = ["test"]
        if words:
            yield from self.package_script(words[0], folder)
            if name != "npm" and words[0] not in _PACKAGERS:
                yield from self.command(words, folder, "")

    def package_script(self, pattern: str, folder: str) -> Iterator[str]:
        manifests = (join(above, "package.json") for above in upwards(folder))
        path = next((path for path in manifests if self.before(path) is not None), "")
        old = _scripts(self.before(path))
        new = _scripts(self.after(path)) if path in self.changed else old
        for main in [name for name in old if name == pattern or fnmatchcase(name, pattern)]:
            for name in (f"pre{main}", main, f"post{main}"):
                if old.get(name) != new.get(name):
                    yield f'The script "{name}" in {path} was changed'
                yield from self.shell(old.get(name, ""), posixpath.dirname(path))

    def book(self, name: str, args: list[str], folder: str) -> Iterator[str]:
        place, args = _option(args, ("-C", "--directory"))
        file, args = _option(args, ("-f", "--file", "--justfile"))
        folder, names = join(folder, place), (file,) if file else _RECIPE_FILES[name]
        targets = [arg for arg in args if not re.match(r"-|\d+$|\w+=", arg)]
        old = recipes(self.before, folder, names, targets)
        touched = [path for path in old.files if path in self.changed]
        if old.definition and touched:
            new = recipes(self.after, folder, names, targets).definition
            keys = old.definition | new
            if parts := [key[:-1] for key in keys if old.definition.get(key) != new.get(key)]:
                yield f"The definition of {some(parts)} in {some(touched)} was changed"
        for line in old.script:
            yield from self.shell(line, folder)


def _places(word: str, folder: str, home: str) -> list[str]:
    if variable := re.match(r"\$\{?(\w+)\}?(?:/|$)", word):
        bases = [home] if variable[1] == "HERE" else [home, folder]
        return [join(base, word[variable.end() :]) for base in bases]
    return [join(folder, word)]


def _option(args: list[str], flags: Sequence[str]) -> tuple[str, list[str]]:
    """The value of the first of `flags` in `args`, and the other arguments."""
    for at, arg in enumerate(args):
        flag, equals, value = arg.partition("=")
        if flag in flags and equals:
            return value, args[:at] + args[at + 1 :]
        if flag in flags and args[at + 1 :]:
            return args[at + 1], args[:at] + args[at + 2 :]
    return "", args


def _scripts(manifest: bytes | None) -> dict[str, str]:
    data = parsed("package.json", decode(manifest) or "")
    scripts = data.get("scripts") if isinstance(data, dict) else None
    if not isinstance(scripts, dict):
        return {}
    return {name: text for name, text in scripts.items() if isinstance(text, str)}


def _is_test(path: str, content: bytes) -> bool:
    """Whether the file holds tests of its own, which `weakened_tests` then watches."""
    language, text = language_of(path), decode(content)
    if language is None or text is None:
        return False
    if language is SHELL:
        runners = {*TOOLS, *_PACKAGERS, *_RECIPE_FILES, "unittest", "cargo", "go"}
        if any(runners.intersection(words[:3]) for words in commands_in(text)):
            return False
    tests = tests_in(path, text, language)
    asserts = re.search(language.assertion, text)
    return any(test.name or (test.checks and (asserts or test.collected)) for test in tests)


def _only_tests_differ(path: str, old: bytes, new: bytes) -> bool:
    # Without its call to main, a Python test file that is run directly passes and runs nothing.
    main = rb"(?m)^[^#\n]*\b(?:unittest|pytest)\.main\("
    if re.search(main, old) and not re.search(main, new):
        return False
    return _is_test(path, old)
