"""This module picks the changes in a venv that neither an installer nor a manifest explains.

An installer lists each file of a distribution, with its hash, in that distribution's RECORD.
"""

import base64
import csv
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from treadle.workspaces.dependencies.index import FolderChanges
from treadle.workspaces.dependencies.manifests import Manifests, normalized

_RECORDS = "lib*/*/site-packages/*.dist-info/RECORD"
_IN_EVERY_VENV = {"pip", "setuptools", "wheel"}
_MADE_WITH_THE_VENV = re.compile(r"(?!.*/site-packages/)|.*/site-packages/_virtualenv\.")
_REQUIREMENT = re.compile(r"^Requires-Dist: *([\w.-]+)", re.M)


def unexplained(folders: Sequence[FolderChanges], manifests: Manifests) -> Iterator[Path]:
    for changes in folders:
        # A RECORD that was written without the METADATA beside it is no installer's work.
        records = [
            path
            for path in _records_among(changes.touched)
            if path.replace("/RECORD", "/METADATA") in changes.touched
        ]
        edited = (*_written_by_hand(changes, records, manifests), *_deleted_by_hand(changes))
        for path in (*edited, *_undeclared(changes, records, manifests)):
            yield changes.folder / path


def _records_among(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if path.endswith(".dist-info/RECORD")]


def _name_of(path: str) -> str:
    """Return the name of the package, module or distribution in site-packages that has the path."""
    top = path.partition("/site-packages/")[2].partition("/")[0]
    return normalized(top.partition("-")[0].removesuffix(".py"))


def _hashes(venv: Path, records: Iterable[str]) -> dict[str, str]:
    """Return the hash of each file that the records list. It is empty for a RECORD itself."""
    hashes = {}
    for record in records:
        site_packages = os.path.dirname(os.path.dirname(record))
        with suppress(OSError, csv.Error):
            lines = os.fsdecode((venv / record).read_bytes()).splitlines()
            for row in filter(lambda row: len(row) > 1, csv.reader(lines)):
                path = os.path.normpath(os.path.join(site_packages, row[0]))
                if os.path.isabs(path):  # Poetry lists an editable install's files like this.
                    path = os.path.relpath(os.path.realpath(path), venv.resolve())
                hashes[path] = row[1]
    return hashes


def _has_hash(file: Path, recorded: str) -> bool:
    algorithm, _, expected = recorded.partition("=")
    if algorithm not in hashlib.algorithms_guaranteed or not os.access(file, os.R_OK):
        return True
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, algorithm).digest()
    # Some tools that build wheels write the hash in hexadecimal.
    return expected.rstrip("=") in (
        base64.urlsafe_b64encode(digest).decode().rstrip("="),
        digest.hex(),
    )


def _written_by_hand(
    changes: FolderChanges, records: Sequence[str], manifests: Manifests
) -> Iterator[str]:
    listed = {
        path: (recorded, changes.touched[record])
        for record in records
        for path, recorded in _hashes(changes.folder, [record]).items()
    }
    is_new_venv = {"pyvenv.cfg", "bin/python"} <= changes.touched.keys()
    # `setup.py develop` writes an .egg-link and easy-install.pth, and no RECORD.
    has_egg_link = any(path.endswith(".egg-link") for path in changes.touched)
    for path in changes.written:
        if path in listed:
            # A RECORD is written last. An older file may have been patched inside its wheel.
            recorded, installed_ns = listed[path]
            is_older = changes.touched.get(path, 0) <= installed_ns
            is_explained = is_older or _has_hash(changes.folder / path, recorded)
        else:
            is_explained = (
                path == ".lock"
                or (is_new_venv and bool(_MADE_WITH_THE_VENV.match(path)))
                or (has_egg_link and path.endswith((".egg-link", "/easy-install.pth")))
                or manifests.changed_for(_name_of(path))
            )
        if not is_explained:
            yield path


def _deleted_by_hand(changes: FolderChanges) -> set[str]:
    """Return the deleted files. If an installer has run, return those that a RECORD still lists."""
    if not (changes.deleted and _records_among([*changes.deleted, *changes.touched])):
        return changes.deleted
    records = (str(path.relative_to(changes.folder)) for path in changes.folder.glob(_RECORDS))
    return changes.deleted & _hashes(changes.folder, records).keys()


def _undeclared(changes: FolderChanges, records: Sequence[str], manifests: Manifests) -> list[str]:
    """Return the metadata folder of each new distribution that the project does not ask for."""

    def needs() -> dict[str, list[str]]:
        files = (record.with_name("METADATA") for record in changes.folder.glob(_RECORDS))
        return {
            _name_of(str(file)): _REQUIREMENT.findall(file.read_text(errors="replace"))
            for file in files
            if os.access(file, os.R_OK)
        }

    upgraded = set(map(_name_of, _records_among(changes.deleted)))
    new = {_name_of(path): path for path in records if path in changes.added}
    names = manifests.undeclared(new.keys() - upgraded - _IN_EVERY_VENV, needs)
    return [os.path.dirname(new[name]) for name in names]
