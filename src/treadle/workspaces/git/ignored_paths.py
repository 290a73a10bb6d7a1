"""This module asks git which paths of a working tree it ignores."""

from pathlib import Path

from treadle.system.git import Git


def ignored_in(root: Path) -> list[str]:
    """Return the ignored paths, and each node_modules folder that is merely untracked."""
    args = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
    rows = Git(root).run("-c", "core.fsmonitor=false", *args, "-unormal", "--ignored=matching")
    return [
        row[3:]
        for row in rows.fields
        if row.startswith("!!") or (row.startswith("??") and row.endswith("node_modules/"))
    ]
