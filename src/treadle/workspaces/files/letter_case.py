"""This module finds renames that change only letter case, such as `readme.md` to `README.md`.

On a case-insensitive disk the old name still opens the file, so git sees no change, and the task's
commit would lack the rename.
"""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path


def mismatches(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """Map each of `paths` that has another letter case on the disk to its name there."""

    @cache
    def names_in(folder: str) -> tuple[set[str], dict[str, str]]:
        try:
            names = os.listdir(root / folder)
        except OSError:
            names = []
        return set(names), {name.casefold(): name for name in names}

    @cache
    def on_disk(path: str) -> str:
        parent, name = os.path.split(path)
        if parent:
            parent = on_disk(parent)
        exact_names, by_folded_name = names_in(parent)
        if name not in exact_names:
            name = by_folded_name.get(name.casefold(), name)
        return os.path.join(parent, name)

    return {path: on_disk(path) for path in paths if on_disk(path) != path}
