"""Recognising copies of the user's private files, and of `.env` files that set a secret."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.system.secret_values import secrets_in
from treadle.system.secrets import sets_a_secret, variables_in
from treadle.workspaces import disk
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.task_state import Memo

SHORTEST_SECRET = 7
"""A file of fewer bytes may have the same content as another by chance."""
LARGEST_ENV_FILE = 1 << 16
MOST_ADDED = 4096
"""A copy of a secret file is recognised with up to so many bytes added to it."""


class _Secret(NamedTuple):
    size: int
    blob: str


def among(checkout: Checkout, noted: Memo, paths: Sequence[str]) -> dict[str, str]:
    """Return those of `paths` that are such copies, each with its original."""
    return _copied(checkout, noted, paths) | _rewritten(checkout, noted, paths)


def _copied(checkout: Checkout, noted: Memo, paths: Sequence[str]) -> dict[str, str]:
    """Return those of `paths` that start with the content of a secret file, with that file."""
    root, secrets, found = checkout.repo.root, _secrets(checkout, noted) if paths else {}, {}
    for path in paths if secrets else ():
        status = disk.status(root / path)
        size = status.st_size if status and stat.S_ISREG(status.st_mode) else 0
        for secret, origin in secrets.items():
            is_copy = 0 <= size - secret.size <= MOST_ADDED and disk.starts_with(
                root / path, *secret
            )
            if is_copy and not _is_in_an_example(checkout, noted, secret):
                found[path] = origin
    return found


def _rewritten(checkout: Checkout, noted: Memo, paths: Sequence[str]) -> dict[str, str]:
    """Return those of `paths` that hold a secret of an `.env` file that is gone, with that file."""
    root, found = checkout.repo.root, {}
    small = [path for path in paths if _is_small_file(root / path)]
    for name in checkout.unversioned.missing(noted) if small else ():
        origin, state = os.fsdecode(name), noted.inventory.copied.get(name)
        if state and stat.S_ISREG(state.mode) and _is_env_file(origin):
            variables = variables_in(checkout.copies.path(state.copy))
            secrets = {secret for variable in variables for secret in secrets_in(*variable)}
            for path in small:
                text = (root / path).read_text(errors="replace")
                if any(
                    each in text and not _is_committed(checkout, noted, each) for each in secrets
                ):
                    found[path] = origin
    return found


def _is_committed(checkout: Checkout, noted: Memo, value: str) -> bool:
    """Return whether the last commit before the task holds each line of this value."""
    command = ("grep", "-qF", "--all-match", "-f", "-", checkout.repo.tree_of(noted.base.head))
    return (
        checkout.repo.git.run(*command, stdin=value.encode(errors="replace"), check=False).code == 0
    )


def _is_small_file(path: Path) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= LARGEST_ENV_FILE


def _is_env_file(path: str) -> bool:
    return os.path.basename(path).startswith(".env")


def _is_in_an_example(checkout: Checkout, noted: Memo, secret: _Secret) -> bool:
    """Return whether a file of the baseline, such as `.env.example`, starts with this content."""
    for name, state in noted.files.items():
        if state.blob == secret.blob:
            return True
        if b"env" in os.path.basename(name) and secret.size < state.size <= LARGEST_ENV_FILE:
            start = checkout.repo.read_blob(state.blob)[: secret.size]
            if disk.blob_id(start, len(secret.blob)) == secret.blob:
                return True
    return False


def _secrets(checkout: Checkout, noted: Memo) -> dict[_Secret, str]:
    """Return the ignored files that are private, and the `.env` files that set a secret."""
    readers, copies, found = checkout.repo.readers_of_objects(), checkout.copies, {}
    for name, state in noted.inventory.copied.items():
        path = os.fsdecode(name)
        is_private = readers & ~state.mode
        if not (state.copy and (is_private or _is_env_file(path)) and noted.was_ignored(path)):
            continue
        if stat.S_ISREG(state.mode):
            content, secret = copies.path(state.copy), _Secret(state.size, state.copy)
        elif (content := (checkout.repo.root / path).resolve()).is_file():
            if os.fsencode(os.path.relpath(content, checkout.repo.root)) in noted.files:
                continue
            secret = _Secret(content.stat().st_size, copies.name_of(content))
        else:
            continue
        if secret.size >= SHORTEST_SECRET and (is_private or sets_a_secret(content)):
            found[secret] = path
    return found
