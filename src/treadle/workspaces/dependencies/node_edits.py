"""This module picks the changes in node_modules that neither an installer nor a manifest explains.

An installer writes a package's `package.json` along with its other files, and its own record last.
So a file that is newer than that record, or whose `package.json` is untouched, was written by hand.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from treadle.workspaces.dependencies.index import FolderChanges
from treadle.workspaces.dependencies.manifests import Manifests, normalized
from treadle.workspaces.dependencies.node_modules import package_name, requirements

INSTALL_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")


def unexplained(folders: Sequence[FolderChanges], manifests: Manifests) -> Iterator[Path]:
    # The workspaces of one project have a folder each, but share the record in the outermost one.
    installed_ns = max(each.touched.get(name, 0) for each in folders for name in INSTALL_RECORDS)
    if not installed_ns and manifests.has_file("bun.lock", "bun.lockb"):  # Bun keeps no record.
        installed_ns = sys.maxsize
    by_pnpm = any(".modules.yaml" in each.touched for each in folders)
    new_packages: dict[Path, str] = {}
    for changes in folders:
        for package, paths in _by_package(changes.written | changes.deleted).items():
            name, folder = package_name(package), changes.folder / package
            if name.startswith(".") and name != ".bin":
                continue
            is_whole = name == ".bin" or folder.is_symlink() or not folder.exists()
            if installed_ns and (is_whole or f"{package}/package.json" in changes.touched):
                if not _patched(name, manifests):
                    later = (path for path in paths if changes.touched.get(path, 0) > installed_ns)
                    for file in (changes.folder / path for path in later):
                        if not (by_pnpm and _is_linked_program(file, installed_ns)):
                            yield file
                if not changes.added.isdisjoint((package, f"{package}/package.json")):
                    new_packages[folder] = name
            elif not (manifests.changed_for(name) or (installed_ns and _patched(name, manifests))):
                files = [changes.folder / path for path in paths]
                yield from files if folder.exists() else [folder]
    undeclared = manifests.undeclared(set(new_packages.values()), lambda: _needs(folders))
    yield from (folder for folder, name in new_packages.items() if name in undeclared)


def _is_linked_program(file: Path, installed_ns: int) -> bool:
    """After its record, pnpm writes the scripts in `.bin` and makes their programs executable."""
    if not (file.is_file() and os.access(file, os.R_OK | os.X_OK)):
        return False
    if file.parent.name == ".bin":
        return file.read_bytes().startswith(b"#!/bin/sh\nbasedir=")
    return file.stat().st_mtime_ns <= installed_ns


def _patched(name: str, manifests: Manifests) -> bool:
    return normalized(name) in manifests.patched


def _by_package(paths: Iterable[str]) -> dict[str, list[str]]:
    """Group the paths by the folder of the innermost package that holds them."""
    packages = defaultdict(list)
    for path in paths:
        outer, separator, _ = path.rpartition("/node_modules/")
        packages[outer + separator + package_name(path)].append(path)
    return packages


def _needs(folders: Sequence[FolderChanges]) -> dict[str, set[str]]:
    """Return what each installed package depends on."""
    needs: dict[str, set[str]] = defaultdict(set)
    for changes in folders:
        patterns = ("*", "@*/*")
        outermost = (str(path) for pattern in patterns for path in changes.folder.glob(pattern))
        nested = (os.path.join(changes.folder, path) for path in _by_package(changes.touched))
        for package in {*outermost, *nested}:
            needs[normalized(package_name(package))] |= requirements(package)
    return needs
