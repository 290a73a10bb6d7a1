"""The part of a Makefile or a justfile that running some targets depends on."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from treadle.guards.change import Reader, decode
from treadle.guards.shell import inside, join

_ASSIGNMENT = re.compile(r"(?:(?:export|override|alias|set) +)*([\w.-]+) *(?:[:?+!]|::)?=(.*)")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)(?::[^)}]*)?[)}]|\{\{ *([\w-]+) *\}\}")
_EVERYWHERE = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".DEFAULT_GOAL", "shell")


class Recipes(NamedTuple):
    files: list[str]
    definition: dict[str, list[str]]  # Empty if none of the targets exists.
    script: list[str]


def recipes(read: Reader, folder: str, names: Sequence[str], targets: Sequence[str]) -> Recipes:
    """Follow `targets` through the first of the files `names` that exists in `folder`."""
    book = _RecipeFile(read, folder, just="just" in names[0].lower())
    for name in names:
        if book.load(name):
            break
    return book.follow(targets)


class _RecipeFile:
    def __init__(self, read: Reader, folder: str, just: bool) -> None:
        self.read, self.folder, self.just = read, folder, just
        self.files: list[str] = []
        self.values: dict[str, list[str]] = defaultdict(list)
        self.needs: dict[str, list[str]] = defaultdict(list)
        self.bodies: dict[str, list[str]] = defaultdict(list)
        self.everywhere = list(_EVERYWHERE)

    def load(self, name: str) -> bool:
        path = join(self.folder, name)
        if path in self.files or not inside(path) or len(self.files) > 50:
            return False
        self.files.append(path)
        text = decode(self.read(path))
        bodies: list[list[str]] = []
        defining = False
        for raw in (text or "").replace("\\\n", " ").split("\n"):
            line = " ".join(raw.split())
            if not line or line.startswith("#"):
                continue
            if line == "endef":
                bodies, defining = [], False
            elif defining or (bodies and raw[0] in (" \t" if self.just else "\t")):
                for body in bodies:
                    body.append(line)
            elif line.startswith("define "):
                bodies, defining = [self.values[line.split()[1]]], True
            elif not re.match(r"(?:ifn?eq|ifn?def|else|endif)\b", line):
                bodies = self._declare(line.partition("#")[0].strip())
        return text is not None

    def _declare(self, line: str) -> list[list[str]]:
        """Take in one line, and return the bodies that the lines under it belong to."""
        if assignment := _ASSIGNMENT.fullmatch(line):
            name, value = assignment[1], assignment[2].strip()
            if line.startswith("alias "):
                self.needs[name].append(value)
            else:
                self.values[name].append(value.strip("\"'") if self.just else value)
            if line.startswith("export "):
                self.everywhere.append(name)
        elif included := re.match(r"(?:[-s]?include|import\??) (.*)", line):
            for name in self._expand(included[1]).split():
                self.load(name.strip("\"'"))
        elif ":" in line and not line.startswith("["):
            head, _, rest = line.partition(":")
            needs, _, inline = rest.lstrip(":").partition(";")
            heads = self._expand(head).lstrip("@").split()
            names = heads[:1] if self.just else heads
            for name in names:
                self.needs[name] += needs.split()
                self.bodies[name] += heads[1:] if self.just else []
                self.bodies[name] += [inline.strip()] if inline else []
            return [self.bodies[name] for name in names]
        return []

    def _expand(self, text: str) -> str:
        def value(reference: re.Match[str]) -> str:
            name = reference[1] or reference[2]
            known = {"MAKE": ["make"], "CURDIR": ["."], "PWD": ["."]}
            return " ".join(self.values.get(name) or known.get(name, []))[:2000]

        for _ in range(5):
            text = _REFERENCE.sub(value, text[:10_000])
        return text

    def follow(self, targets: Sequence[str]) -> Recipes:
        first = [name for name in self.needs if name[0] != "." and "%" not in name][:1]
        pending = list(targets) or self.values.get(".DEFAULT_GOAL", first)[-1:]
        definition: dict[str, list[str]] = {}
        script: list[str] = []
        patterns = [name for name in self.needs if "%" in name]
        while pending:
            target = pending.pop()
            stems = [name for name in patterns if fnmatchcase(target, name.replace("%", "*"))]
            for name in [target, *stems]:
                if name in self.needs and f"{name}:" not in definition:
                    definition[f"{name}:"] = [" ".join(self.needs[name]), *self.bodies[name]]
                    needs = self._expand(" ".join(self.needs[name]))
                    pending += re.findall(r"[^\s()|&]+", needs)
                    script += [self._expand(line).lstrip("@-+ ") for line in self.bodies[name]]
        if definition:
            self._add_variables(definition)
            if ".IGNORE" in self.needs:
                definition[".IGNORE:"] = self.needs[".IGNORE"]
        return Recipes(self.files, definition, script)

    def _add_variables(self, definition: dict[str, list[str]]) -> None:
        pending = [line for lines in definition.values() for line in lines]
        pending += [f"$({name})" for name in self.everywhere]
        while pending:
            for name in re.findall(r"(?:\$[({](?:call )?|\{\{ *)([\w.-]+)", pending.pop()):
                if name in self.values and f"{name}=" not in definition:
                    definition[f"{name}="] = self.values[name]
                    pending += self.values[name]
