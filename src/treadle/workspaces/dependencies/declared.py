"""This module reads what a version of a project declares about its dependencies.

Two versions need the same install if their declarations are equal. The parts of a manifest that no
installer reads, such as scripts and a linter's settings, are left out.
"""

import hashlib
import json
import os
import threading
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from treadle.workspaces.dependencies.folders import KINDS, Kind
from treadle.workspaces.dependencies.manifests import kind_of_manifest
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshots import is_gitlink

_NODE_KEYS = ("name", "bin", "workspaces", "overrides", "resolutions", "pnpm")
_PROJECT_KEYS = ("name", "scripts", "gui-scripts", "entry-points")
_PYTHON_TOOLS = ("uv", "poetry", "pdm")


class Requirement(Struct, frozen=True, order=True):
    """This is one requirement in a pyproject.toml."""

    text: str
    extra: str = ""
    group: str = ""


class Manifest(Struct, frozen=True):
    digest: str
    """This stands for all that the file declares, apart from `requirements`."""
    requirements: frozenset[Requirement] = frozenset()
    has_conflict: bool = False


Declared = Mapping[str, Manifest]
"""These are the manifests and lock files of one ecosystem, by their paths."""


def changed(old: Declared, new: Declared) -> list[str]:
    return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))


def has_new_conflict(old: Declared, new: Declared) -> bool:
    return any(
        manifest.has_conflict and old.get(path) != manifest for path, manifest in new.items()
    )


def in_working_tree(repo: Repository) -> dict[Kind, Declared]:
    """Return what the tracked files declare as they are on the disk."""
    found: dict[Kind, dict[str, Manifest]] = {kind: {} for kind in KINDS}
    for path in repo.git.run("ls-files", "-z").fields:
        if kind := kind_of_manifest(path):
            with suppress(OSError):
                found[kind][path] = _parse(path, (repo.root / path).read_bytes())
    return dict(found)


class TreeReader:
    """This reads git trees. Each is compared with the last, so only changed manifests are read."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._lock = threading.Lock()
        self._tree = ""
        self._declared: dict[Kind, Declared] = {kind: {} for kind in KINDS}

    def read(self, tree: str) -> dict[Kind, Declared]:
        repo = self._repo
        with self._lock:
            found = {kind: dict(declared) for kind, declared in self._declared.items()}
            for path, (_, new) in repo.git.diff(self._tree or repo.empty_tree, tree).items():
                if kind := kind_of_manifest(path):
                    found[kind].pop(path, None)
                    if new and not is_gitlink(new):
                        found[kind][path] = _parse(path, repo.read_blob(new.oid))
            self._tree, self._declared = tree, dict(found)
            return self._declared


def _parse(path: str, content: bytes) -> Manifest:
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    # A malformed file counts whole, and its installer will say what is wrong with it.
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        if os.path.basename(path) == "package.json":
            fields = json.loads(text).items()
            read = {key: value for key, value in fields if key in _NODE_KEYS or "ependenc" in key}
            return Manifest(_digest_of(read))
        if os.path.basename(path) == "pyproject.toml":
            tables = tomllib.loads(text)
            parts = [tables.get("project", {}).get(key) for key in _PROJECT_KEYS]
            parts += (tables.get("tool", {}).get(name) for name in _PYTHON_TOOLS)
            return Manifest(_digest_of(parts), frozenset(_requirements(tables)))
    return Manifest(_digest_of(text), has_conflict="\n<<<<<<< " in f"\n{text}")


def _digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _requirements(tables: dict[str, Any]) -> Iterator[Requirement]:
    project = tables.get("project", {})
    yield from (Requirement(str(text)) for text in project.get("dependencies", ()))
    for extra, texts in project.get("optional-dependencies", {}).items():
        yield from (Requirement(str(text), extra=extra) for text in texts)
    for group, items in tables.get("dependency-groups", {}).items():
        yield from (Requirement(item, group=group) for item in items if isinstance(item, str))
