"""Renames that change only the case of a name, which git misses where the disk ignores case."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path


def mismatches(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """Return those of `paths` that the disk spells in another case, each with that spelling."""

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
        parent = on_disk(parent) if parent else ""
        exact, folded = names_in(parent)
        return os.path.join(parent, name if name in exact else folded.get(name.casefold(), name))

    return {path: on_disk(path) for path in paths if on_disk(path) != path}
