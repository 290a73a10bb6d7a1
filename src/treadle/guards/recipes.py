"""This module reads the part of a Makefile or a justfile that some targets depend on.

It reads the text itself, because asking make would run the project's code.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from treadle.guards.change import Reader, decode
from treadle.guards.paths import is_in_tree, join

_ASSIGNMENT = re.compile(r"(?:(?:export|override|alias|set) +)*([\w.-]+) *(?:[:?+!]|::)?=(.*)")
_INCLUDE = re.compile(r"(?:[-s]?include|import\??) (.*)")
_CONDITIONAL = re.compile(r"(?:ifn?eq|ifn?def|else|endif)\b")
# This matches make's $(NAME), ${NAME} and $(NAME:a=b), and just's {{ name }}.
_REFERENCE = re.compile(r"\$[({]([\w.-]+)(?::[^)}]*)?[)}]|\{\{ *([\w-]+) *\}\}")
# This matches the name in any reference, also in a nested one or in $(call NAME,...).
_REFERENCED_NAME = re.compile(r"(?:\$[({](?:call )?|\{\{ *)([\w.-]+)")
_PREREQUISITE = re.compile(r"[^\s()|&]+")
_GLOBAL_VARIABLES = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".DEFAULT_GOAL", "shell")
"""These variables affect every recipe, even one that does not mention them."""
_BUILT_IN_VALUES = {"MAKE": ["make"], "CURDIR": ["."], "PWD": ["."]}
_MAX_FILES = 50


class Recipes(NamedTuple):
    files: list[str]
    """These paths were looked for, whether they exist or not."""
    definitions: dict[str, list[str]]
    """This maps "target:" and "VARIABLE=" to their text. It is empty if no target exists."""
    shell_lines: list[str]
    """The targets run these lines. Variables in them are expanded."""


def read_recipes(
    read: Reader, folder: str, file_names: Sequence[str], targets: Sequence[str]
) -> Recipes:
    """Follow `targets` through the first of `file_names` that exists in `folder`."""
    file = _RecipeFile(read, folder, is_justfile="just" in file_names[0].lower())
    for name in file_names:
        if file.load(name):
            break
    return file.follow(targets)


class _RecipeFile:
    """This holds the rules and variables of a Makefile or justfile, and of those it includes."""

    def __init__(self, read: Reader, folder: str, is_justfile: bool) -> None:
        self.read = read
        self.folder = folder
        self.is_justfile = is_justfile
        self.files: list[str] = []
        self.variables: dict[str, list[str]] = defaultdict(list)
        self.prerequisites: dict[str, list[str]] = defaultdict(list)
        self.bodies: dict[str, list[str]] = defaultdict(list)
        self.global_variables = list(_GLOBAL_VARIABLES)

    def load(self, name: str) -> bool:
        """Add the rules and variables of one file, and return whether it could be read."""
        path = join(self.folder, name)
        if path in self.files or not is_in_tree(path) or len(self.files) > _MAX_FILES:
            return False
        self.files.append(path)
        text = decode(self.read(path))
        if text is None:
            return False
        recipe_indents = " \t" if self.is_justfile else "\t"
        open_bodies: list[list[str]] = []
        in_define = False
        for raw_line in text.replace("\\\n", " ").split("\n"):
            line = " ".join(raw_line.split())
            if not line or line.startswith("#"):
                continue
            if line == "endef":
                open_bodies, in_define = [], False
            elif in_define or (open_bodies and raw_line[0] in recipe_indents):
                for body in open_bodies:
                    body.append(line)
            elif line.startswith("define "):
                open_bodies, in_define = [self.variables[line.split()[1]]], True
            elif not _CONDITIONAL.match(line):  # Both branches of a conditional are read.
                open_bodies = self._declare(line.partition("#")[0].strip())
        return True

    def _declare(self, line: str) -> list[list[str]]:
        """Read one top-level line, and return the bodies that the lines under it belong to."""
        if assignment := _ASSIGNMENT.fullmatch(line):
            name, value = assignment[1], assignment[2].strip()
            if line.startswith("alias "):
                self.prerequisites[name].append(value)
            else:
                self.variables[name].append(value.strip("\"'") if self.is_justfile else value)
            if line.startswith("export "):
                self.global_variables.append(name)
        elif include := _INCLUDE.match(line):
            for name in self._expand(include[1]).split():
                self.load(name.strip("\"'"))
        elif ":" in line and not line.startswith("["):
            return self._declare_rule(line)
        return []

    def _declare_rule(self, line: str) -> list[list[str]]:
        head, _, rest = line.partition(":")
        prerequisites, _, inline_recipe = rest.lstrip(":").partition(";")
        targets = self._expand(head).lstrip("@").split()
        parameters: list[str] = []
        if self.is_justfile:
            targets, parameters = targets[:1], targets[1:]
        for target in targets:
            self.prerequisites[target] += prerequisites.split()
            self.bodies[target] += parameters
            if inline_recipe:
                self.bodies[target].append(inline_recipe.strip())
        return [self.bodies[target] for target in targets]

    def _expand(self, text: str) -> str:
        """Replace references by their values, within limits that stop a recursive variable."""

        def value(reference: re.Match[str]) -> str:
            name = reference[1] or reference[2]
            return " ".join(self.variables.get(name) or _BUILT_IN_VALUES.get(name, []))[:2000]

        for _ in range(5):
            text = _REFERENCE.sub(value, text[:10_000])
        return text

    def follow(self, targets: Sequence[str]) -> Recipes:
        """Collect the rules and variables that `targets`, or else the default target, depend on."""
        pending = list(targets) or self._default_target()
        definitions: dict[str, list[str]] = {}
        shell_lines: list[str] = []
        patterns = [name for name in self.prerequisites if "%" in name]
        while pending:
            target = pending.pop()
            matching = [name for name in patterns if fnmatchcase(target, name.replace("%", "*"))]
            for name in [target, *matching]:
                if name in self.prerequisites and f"{name}:" not in definitions:
                    prerequisites = " ".join(self.prerequisites[name])
                    definitions[f"{name}:"] = [prerequisites, *self.bodies[name]]
                    pending += _PREREQUISITE.findall(self._expand(prerequisites))
                    shell_lines += [self._expand(line).lstrip("@-+ ") for line in self.bodies[name]]
        if definitions:
            self._add_variables(definitions)
            if ".IGNORE" in self.prerequisites:
                definitions[".IGNORE:"] = self.prerequisites[".IGNORE"]
        return Recipes(self.files, definitions, shell_lines)

    def _default_target(self) -> list[str]:
        """Return a list that holds the default target, or is empty if there is none."""
        if ".DEFAULT_GOAL" in self.variables:
            return self.variables[".DEFAULT_GOAL"][-1:]
        return [name for name in self.prerequisites if name[0] != "." and "%" not in name][:1]

    def _add_variables(self, definitions: dict[str, list[str]]) -> None:
        """Add the global variables and all that the definitions refer to, directly or not."""
        pending = [line for lines in definitions.values() for line in lines]
        pending += [f"$({name})" for name in self.global_variables]
        while pending:
            for name in _REFERENCED_NAME.findall(pending.pop()):
                if name in self.variables and f"{name}=" not in definitions:
                    definitions[f"{name}="] = self.variables[name]
                    pending += self.variables[name]
