"""This module finds copies of the user's secret files, so that no commit publishes them.

git ignores a file by its path. After an agent runs `cp .env settings.txt`, git would add the copy,
and the user's keys would be in the task's commit. `exposure` asks this module which of the files
that git would add are such copies, and takes them out of the tree.

A secret file is one that git does not track, and that is either a `.env` file that sets a secret,
or is private. Private means that fewer people can read it than can read git's objects, as with a
key of mode 600. Content that the project already has, say in `.env.example`, is no secret.

The task may have changed or deleted the original, so files are compared with `start`, the record of
the task's beginning. There, `start.files` lists the files of the first snapshot, and
`start.inventory.copied` lists the other files of which Treadle kept a copy. Each has a `state`,
whose `copy` is the blob id (git's hash) of the content, and names it in `checkout.copies`.
"""

import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.system.secret_values import secrets_in
from treadle.system.secrets import sets_a_secret, variables_in
from treadle.workspaces.files import disk
from treadle.workspaces.in_place.checkout import Checkout
from treadle.workspaces.records.task_state import TaskStart

MIN_SECRET_BYTES = 7
"""A file of fewer bytes may have the same content as another by chance."""
MAX_ENV_FILE_BYTES = 1 << 16
"""A larger file is not taken for an edited `.env` file, or for an example of one."""
MAX_APPENDED_BYTES = 4096
"""A copy of a secret file is still recognised with this many bytes appended to it."""


class _Secret(NamedTuple):
    """This identifies the content of a secret file."""

    size: int
    blob: str


def find_copies(checkout: Checkout, start: TaskStart, paths: Sequence[str]) -> dict[str, str]:
    """Map each of `paths` that is a copy of a secret file to the path of that file."""
    if not paths:
        return {}
    return _plain_copies(checkout, start, paths) | _edited_copies(checkout, start, paths)


def _plain_copies(checkout: Checkout, start: TaskStart, paths: Sequence[str]) -> dict[str, str]:
    """Map each of `paths` that starts with the content of a secret file to that file."""
    secrets = _secret_files(checkout, start)
    if not secrets:
        return {}
    origins = {}
    for path in paths:
        file = checkout.repo.root / path
        status = disk.status(file)
        size = status.st_size if status and stat.S_ISREG(status.st_mode) else 0
        for secret, origin in secrets.items():
            appended_bytes = size - secret.size
            if not 0 <= appended_bytes <= MAX_APPENDED_BYTES:
                continue
            is_copy = disk.starts_with(file, secret.size, secret.blob)
            if is_copy and not _is_in_an_example(checkout, start, secret):
                origins[path] = origin
    return origins


def _edited_copies(checkout: Checkout, start: TaskStart, paths: Sequence[str]) -> dict[str, str]:
    """Map each of `paths` that holds a secret from a deleted `.env` file to that file.

    This finds a `.env` file that was moved and then edited, so that its content no longer matches.
    """
    root = checkout.repo.root
    small_files = [path for path in paths if _is_small_file(root / path)]
    if not small_files:
        return {}
    origins = {}
    for name in checkout.unversioned.missing(start):
        origin, state = os.fsdecode(name), start.inventory.copied.get(name)
        if not (state and stat.S_ISREG(state.mode) and _is_env_file(origin)):
            continue
        variables = variables_in(checkout.copies.path(state.copy))
        secrets = {secret for variable in variables for secret in secrets_in(*variable)}
        for path in small_files:
            text = (root / path).read_text(errors="replace")
            present = (secret for secret in secrets if secret in text)
            if any(not _is_committed(checkout, start, secret) for secret in present):
                origins[path] = origin
    return origins


def _is_committed(checkout: Checkout, start: TaskStart, value: str) -> bool:
    """Return whether the last commit before the task holds each line of this value."""
    args = ("grep", "-qF", "--all-match", "-f", "-", checkout.repo.tree_of(start.base.head))
    output = checkout.repo.git.run(*args, stdin=value.encode(errors="replace"), check=False)
    return output.code == 0


def _is_small_file(path: Path) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and path.stat().st_size <= MAX_ENV_FILE_BYTES


def _is_env_file(path: str) -> bool:
    return os.path.basename(path).startswith(".env")


def _is_in_an_example(checkout: Checkout, start: TaskStart, secret: _Secret) -> bool:
    """Return whether a file of the baseline, such as `.env.example`, starts with this content."""
    for name, state in start.files.items():
        if state.blob == secret.blob:
            return True
        if b"env" in os.path.basename(name) and secret.size < state.size <= MAX_ENV_FILE_BYTES:
            prefix = checkout.repo.read_blob(state.blob)[: secret.size]
            if disk.blob_id(prefix, len(secret.blob)) == secret.blob:
                return True
    return False


def _secret_files(checkout: Checkout, start: TaskStart) -> dict[_Secret, str]:
    """Map the content that each secret file had when the task began to the file's path."""
    root, copies = checkout.repo.root, checkout.copies
    # These are the permission bits by which the group and other users can read git's objects.
    git_read_bits = checkout.repo.readers_of_objects()
    paths = {}
    for name, state in start.inventory.copied.items():
        path = os.fsdecode(name)
        is_private = bool(git_read_bits & ~state.mode)  # The file lacks one of those bits.
        has_content = bool(state.copy)  # A folder is listed too, but has no content.
        may_be_secret = is_private or _is_env_file(path)
        if not (has_content and may_be_secret and start.was_ignored(path)):
            continue
        if stat.S_ISREG(state.mode):
            file = copies.path(state.copy)
            secret = _Secret(state.size, state.copy)
        else:
            # A link's secret is the file that it leads to, unless the baseline holds that file.
            file = (root / path).resolve()
            if not file.is_file() or os.fsencode(os.path.relpath(file, root)) in start.files:
                continue
            secret = _Secret(file.stat().st_size, copies.name_of(file))
        if secret.size >= MIN_SECRET_BYTES and (is_private or sets_a_secret(file)):
            paths[secret] = path
    return paths
