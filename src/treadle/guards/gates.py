"""This module finds changes to what the gates run: scripts, recipes and the settings of tools.

It follows each gate's command through the scripts that the command starts. Only the old tree is
followed, because a gate can come to run something else only through a change to something that it
ran before.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from treadle.core.text import join_names, one_line
from treadle.guards.change import Reader, decode
from treadle.guards.languages import SHELL
from treadle.guards.material import language_of_tests
from treadle.guards.paths import folder_and_parents, is_in_tree, join
from treadle.guards.recipes import read_recipes
from treadle.guards.settings import TOOLS, parse_data, sections_for, settings_differ
from treadle.guards.shell import SCRIPT_FOLDER, commands_in, possible_paths, take_option

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "source", "."}
_INTERPRETER = r"python[\d.]*|pypy3?|node|tsx|ts-node|ruby|perl|php|lua|pwsh|Rscript"
_PACKAGE_MANAGERS = {"npm", "yarn", "pnpm", "bun"}
_RECIPE_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}
_SCRIPT_SUFFIX = r"\.(?:py|sh|[cm]?[jt]s|rb)$"
_NON_SHELL_SUFFIX = r"\.(?!sh|bash)\w+$"
_NON_SHELL_SHEBANG = r"#!(?!.*sh\b)"
_DEPENDENCY_FOLDER = r"(?:^|/)(?:\.?venv|node_modules)/"
_OPTION_NUMBER_OR_ASSIGNMENT = r"-|\d+$|\w+="
_PYTHON_MAIN_CALL = rb"(?m)^[^#\n]*\b(?:unittest|pytest)\.main\("
_MAX_DEPTH = 20


class GateChange(NamedTuple):
    """This is a change to a script, a recipe or a setting that a gate uses."""

    clause: str
    paths: Sequence[str]
    tool: str = ""
    """This names the tool, if the change is to its settings."""


def changed_gates(
    paths: Sequence[str], before: Reader, after: Reader, commands: Sequence[str], folder: str = ""
) -> list[str]:
    """Return a finding for each changed script, recipe or setting that `commands` use.

    `paths` are the changed files, and `folder` is where the commands start.
    """
    findings: dict[str, str] = {}
    for command, change in gate_changes(paths, before, after, commands, folder):
        finding = f"{change.clause}; the gate `{one_line(command, 80)}` uses it."
        findings.setdefault(change.clause, one_line(finding, 600))
    return list(findings.values())


def gate_changes(
    paths: Sequence[str], before: Reader, after: Reader, commands: Sequence[str], folder: str
) -> Iterator[tuple[str, GateChange]]:
    """Yield each change together with the command that it affects."""
    if paths:
        tracer = _Tracer(set(paths), before, after)
        for command in commands:
            for change in tracer.shell(command, join("", folder)):
                yield command, change


class _Tracer:
    """Each method follows one kind of command or file, and yields each change in it.

    `folder` is always the working directory. `script_folder` holds the script that is running.
    """

    def __init__(self, changed: set[str], before: Reader, after: Reader) -> None:
        self.changed = changed
        self.before: Reader = cache(lambda path: before(path) if is_in_tree(path) else None)
        self.after = after
        self.visited: set[tuple[str, str, str]] = set()
        self.depth = 0

    def shell(self, text: str, folder: str, script_folder: str = "") -> Iterator[GateChange]:
        """Follow each command of a shell script, and keep track of the working directory."""
        if (text, folder, script_folder) in self.visited or self.depth > _MAX_DEPTH:
            return
        self.visited.add((text, folder, script_folder))
        self.depth += 1
        saved_folders: list[str] = []
        for words in commands_in(text):
            if words[0] in ("(", "pushd"):
                saved_folders.append(folder)
            if words[0] in (")", "popd"):
                if saved_folders:
                    folder = saved_folders.pop()
            elif words[0] in ("cd", "pushd") and len(words) > 1:
                target = words[-1]
                if target.startswith(SCRIPT_FOLDER) or "$" not in target:
                    folder = possible_paths(target, folder, script_folder)[0]
            else:
                yield from self.command(words, folder, script_folder)
        self.depth -= 1

    def command(
        self, words: Sequence[str], folder: str, script_folder: str
    ) -> Iterator[GateChange]:
        program, args = words[0], list(words[1:])
        name = posixpath.basename(program)
        if name in _SHELLS:
            yield from self.shell_program(args, folder, script_folder)
        elif re.fullmatch(_INTERPRETER, name):
            yield from self.interpreter(args, folder, script_folder)
        elif name == "deno":
            yield from self.deno(args, folder, script_folder)
        elif name in _PACKAGE_MANAGERS:
            yield from self.package_manager(name, args, folder)
        elif name in _RECIPE_FILES:
            yield from self.make_or_just(name, args, folder)
        elif name in TOOLS:
            yield from self.tool(name, args, folder)
        elif name in ("run-s", "run-p", "npm-run-all"):
            for pattern in args:
                yield from self.package_script(pattern, folder)
        if "/" in program or re.search(_SCRIPT_SUFFIX, program):
            may_be_shell = not re.search(_NON_SHELL_SUFFIX, name)
            for path in possible_paths(program, folder, script_folder):
                yield from self.script(path, folder, may_be_shell)

    def shell_program(
        self, args: list[str], folder: str, script_folder: str
    ) -> Iterator[GateChange]:
        """Follow `sh FILE` or `sh -c TEXT`."""
        for previous, arg in zip(["", *args], args, strict=False):
            if re.fullmatch(r"-[a-z]*c", previous):
                yield from self.shell(arg, folder, script_folder)
                return
            if arg == "-n":  # The shell only checks the syntax.
                return
            if not (arg.startswith("-") or re.fullmatch("-[a-z]*o", previous)):
                for path in possible_paths(arg, folder, script_folder):
                    yield from self.script(path, folder, may_be_shell=True)
                return

    def interpreter(self, args: list[str], folder: str, script_folder: str) -> Iterator[GateChange]:
        """Follow the file or module that an interpreter such as python or node runs."""
        for previous, arg in zip(["", *args], args, strict=False):
            if previous == "-m":
                yield from self.python_module(arg, args[args.index("-m") + 2 :], folder)
                return
            if arg in ("-c", "-e", "-p", "--check", "--test"):  # No script file follows.
                return
            is_option_value = previous in ("-W", "-X", "-r", "--require", "--import", "--loader")
            if not (arg.startswith("-") or is_option_value):
                for path in possible_paths(arg, folder, script_folder):
                    yield from self.script(path, folder, may_be_shell=False)
                return

    def deno(self, args: list[str], folder: str, script_folder: str) -> Iterator[GateChange]:
        """Follow `deno FILE` or `deno run FILE`. Only this interpreter has subcommands."""
        subcommand = next((arg for arg in args if not arg.startswith("-")), "")
        if subcommand == "run":
            args.remove("run")
        if subcommand != "test":
            yield from self.interpreter(args, folder, script_folder)

    def python_module(self, name: str, args: list[str], folder: str) -> Iterator[GateChange]:
        path = join(folder, name.replace(".", "/") + ".py")
        if name in TOOLS:
            yield from self.tool(name, args, folder)
            # A local module of the same name would run in the tool's place.
            if path in self.changed and self.before(path) is None:
                yield GateChange(f"The new file {path} takes the place of {name}", [path])
        elif re.search("check|test|verify|lint", name):
            yield from self.script(path, folder, may_be_shell=False)

    def script(self, path: str, folder: str, may_be_shell: bool) -> Iterator[GateChange]:
        """Report a change to a script file. If it is a shell script, follow its commands too."""
        old = self.before(path) if path in self.changed else None
        if old is not None:
            new = self.after(path)
            if new is None:
                yield GateChange(f"The script {path} was deleted", [path])
            elif new != old and not _is_edit_of_tests(path, old, new):
                yield GateChange(f"The script {path} was edited", [path])
        if may_be_shell and not re.search(_DEPENDENCY_FOLDER, path):
            text = decode(self.before(path)) or ""
            if "\0" not in text and not re.match(_NON_SHELL_SHEBANG, text):
                yield from self.shell(text, folder, posixpath.dirname(path))

    def tool(self, name: str, args: list[str], folder: str) -> Iterator[GateChange]:
        """Report changes to the settings that a test runner or linter reads."""
        # Tools look for settings upwards from the working directory and from their arguments.
        searched = folder_and_parents(folder)
        for arg in args:
            searched += folder_and_parents(join(folder, arg))
        flags = ["-c", "--config", "--config-file", "--rcfile", "--project"]
        if name == "tsc":
            flags.append("-p")
        named_file, _ = take_option(args, flags)
        for path in sorted(self.changed):
            is_named = bool(named_file) and path == join(folder, named_file)
            if posixpath.dirname(path) not in searched and not is_named:
                continue
            sections = sections_for(name, path)
            if is_named and not sections:
                sections = [""]
            if any(settings_differ(self.before, self.after, path, part) for part in sections):
                yield GateChange(f"The configuration of {name} in {path} was changed", [path], name)
        if name == "coverage" and args[:1] == ["run"]:
            yield from self.interpreter(args[1:], folder, "")

    def package_manager(self, name: str, args: list[str], folder: str) -> Iterator[GateChange]:
        if "--" in args:
            args = args[: args.index("--")]
        subfolder, args = take_option(
            args, ("--prefix", "--cwd", "--dir", "-C", "--workspace", "-w")
        )
        folder = join(folder, subfolder)
        words = [arg for arg in args if not arg.startswith("-")]
        if words[:1] in (["run"], ["run-script"]):
            words = words[1:]
        elif name == "bun" and words[:1] == ["test"]:  # This is bun's own runner, not a script.
            return
        elif words[:1] == ["t"]:
            words = ["test"]
        if words:
            yield from self.package_script(words[0], folder)
            # All but npm also run a program of that name.
            if name != "npm" and words[0] not in _PACKAGE_MANAGERS:
                yield from self.command(words, folder, "")

    def package_script(self, pattern: str, folder: str) -> Iterator[GateChange]:
        """Follow the scripts of the nearest package.json that match, with their pre and post."""
        manifests = (join(parent, "package.json") for parent in folder_and_parents(folder))
        path = next((path for path in manifests if self.before(path) is not None), "")
        old = _package_scripts(self.before(path))
        new = _package_scripts(self.after(path)) if path in self.changed else old
        matching = [name for name in old if name == pattern or fnmatchcase(name, pattern)]
        for script in matching:
            for name in (f"pre{script}", script, f"post{script}"):
                if old.get(name) != new.get(name):
                    yield GateChange(f'The script "{name}" in {path} was changed', [path])
                yield from self.shell(old.get(name, ""), posixpath.dirname(path))

    def make_or_just(self, name: str, args: list[str], folder: str) -> Iterator[GateChange]:
        subfolder, args = take_option(args, ("-C", "--directory"))
        named_file, args = take_option(args, ("-f", "--file", "--justfile"))
        folder = join(folder, subfolder)
        file_names = (named_file,) if named_file else _RECIPE_FILES[name]
        targets = [arg for arg in args if not re.match(_OPTION_NUMBER_OR_ASSIGNMENT, arg)]
        recipes = read_recipes(self.before, folder, file_names, targets)
        changed_files = [path for path in recipes.files if path in self.changed]
        if recipes.definitions and changed_files:
            old = recipes.definitions
            new = read_recipes(self.after, folder, file_names, targets).definitions
            changed_names = [key[:-1] for key in old | new if old.get(key) != new.get(key)]
            if changed_names:
                names, files = join_names(changed_names), join_names(changed_files)
                yield GateChange(f"The definition of {names} in {files} was changed", changed_files)
        for line in recipes.shell_lines:
            yield from self.shell(line, folder)


def _package_scripts(manifest: bytes | None) -> dict[str, str]:
    data = parse_data("package.json", decode(manifest) or "")
    scripts = data.get("scripts") if isinstance(data, dict) else None
    if not isinstance(scripts, dict):
        return {}
    return {name: text for name, text in scripts.items() if isinstance(text, str)}


def _is_edit_of_tests(path: str, old: bytes, new: bytes) -> bool:
    """Tell whether an edited script is a test file, so that `compare_tests` judges the edit."""
    from treadle.guards.suite import read_suite

    # Without its call to main, a Python test file that is run directly passes and runs nothing.
    if re.search(_PYTHON_MAIN_CALL, old) and not re.search(_PYTHON_MAIN_CALL, new):
        return False
    language, text = language_of_tests(path), decode(old)
    if language is None or text is None:
        return False
    if language is SHELL:
        # A script that starts a test runner is part of the gate, even if it is named test.sh.
        runners = {*TOOLS, *_PACKAGE_MANAGERS, *_RECIPE_FILES, "unittest", "cargo", "go"}
        if any(runners.intersection(words[:3]) for words in commands_in(text)):
            return False
    has_assertion = re.search(language.assertion, text)
    return any(
        test.name or (test.checks and (has_assertion or test.is_collected))
        for test in read_suite(path, text, language).tests
    )
