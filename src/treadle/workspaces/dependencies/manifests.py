"""This module tells which packages a project's manifests and lock files name.

The files have many formats, and all that matters is whether a name occurs. So they are read as
lists of words.
"""

import os
import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import cast

from treadle.system.git import Entry
from treadle.workspaces.dependencies.folders import Kind
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshots import is_gitlink

_FILES = {
    "node": r"""package(?:-lock)?\.json | npm-shrinkwrap\.json | yarn\.lock | bun\.lockb?
              | pnpm-(?:lock|workspace)\.yaml | patches/[^/]+\.patch""",
    "python": r"""pyproject\.toml | setup\.(?:py|cfg) | tox\.ini | Pipfile(?:\.lock)?
                | (?:uv|poetry|pdm)\.lock | pylock[^/]*\.toml | environment\.ya?ml
                | [^/]*(?:requirements|constraints)[^/]*(?:/[^/]+)?\.(?:txt|in|lock)""",
    "vendor": r"""go\.(?:mod|sum|work) | composer\.(?:json|lock) | Gemfile(?:\.lock)?
                | Cargo\.(?:toml|lock)""",
}
_MANIFEST = re.compile(
    "(?:^|/)(?:{})$".format("|".join(f"(?P<{kind}>{files})" for kind, files in _FILES.items())),
    re.VERBOSE,
)
_NAME = re.compile(r"@[\w.-]+/[\w.-]+|[\w.-]+")
_BETWEEN_ITEMS = re.compile(r"[\n,{}\[\]]")


def kind_of_manifest(path: str) -> Kind | None:
    """Return the ecosystem whose manifest or lock file this is, if it is one."""
    match = _MANIFEST.search(path)
    return cast(Kind, match.lastgroup) if match else None


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _names_in(texts: Iterable[str]) -> set[str]:
    return set(map(normalized, {name for text in texts for name in _NAME.findall(text)}))


class Manifests:
    """These are the manifests of one ecosystem, in the trees before and after a task."""

    def __init__(self, repo: Repository, old: str, new: str, kind: Kind) -> None:
        self._repo = repo
        self._new = new
        self._kind = kind
        self._changes = {
            path: change
            for path, change in repo.git.diff(old, new).items()
            if self._is_manifest(path)
        }
        self.have_changed = bool(self._changes)

    def _is_manifest(self, path: str) -> bool:
        return kind_of_manifest(path) == self._kind

    def _items(self, path: str, entry: Entry | None) -> set[str]:
        """Return the parts of a manifest, each of which names about one package."""
        if entry is None or is_gitlink(entry):
            return set()
        if path.endswith(".patch"):  # It is named after its package, as in @scope+name+1.0.patch.
            return {f"{_patched_package(path)} {entry.oid}"}
        text = self._repo.read_blob(entry.oid).decode(errors="replace")
        return set(map(str.strip, _BETWEEN_ITEMS.split(text)))

    @cached_property
    def _files(self) -> Mapping[str, Entry | None]:
        everything = self._repo.git.diff(self._repo.empty_tree, self._new)
        return {path: change.new for path, change in everything.items() if self._is_manifest(path)}

    @cached_property
    def _changed_names(self) -> set[str]:
        return _names_in(
            item
            for path, (old, new) in self._changes.items()
            for item in self._items(path, old) ^ self._items(path, new)
        )

    @cached_property
    def checksum(self) -> int:
        """Return a number that changes whenever a manifest of the new tree does."""
        return zlib.crc32(ascii(sorted(self._files.items())).encode())

    def has_file(self, *names: str) -> bool:
        return any(os.path.basename(path) in names for path in self._files)

    def changed_for(self, package: str) -> bool:
        """Return whether the task has changed what the manifests say about the package."""
        return normalized(package) in self._changed_names

    @cached_property
    def patched(self) -> set[str]:
        """Return the normalized names of the packages that the project patches after an install."""
        return _names_in(_patched_package(path) for path in self._files if path.endswith(".patch"))

    def undeclared(
        self, packages: set[str], requirements: Callable[[], Mapping[str, Iterable[str]]]
    ) -> set[str]:
        """Return the packages that the project does not need, not even through other packages.

        `requirements` returns what each installed package needs, by its normalized name.
        """
        if self.have_changed or not packages:
            return set()
        needs = requirements()
        items = (item for path, entry in self._files.items() for item in self._items(path, entry))
        declared = new = _names_in(items)
        while new := {normalized(need) for name in new for need in needs.get(name, ())} - declared:
            declared |= new
        return {package for package in packages if normalized(package) not in declared}


def _patched_package(path: str) -> str:
    return os.path.basename(path).replace("+", "/").replace("__", "/")
