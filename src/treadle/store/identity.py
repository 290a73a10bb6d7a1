"""Tying the journal's records to a repository, and not to the path at which it happens to be.

Each working tree gets a random id in its git folder. The journal knows where each id was last seen.
"""

import os
from pathlib import Path

from treadle.store.journal import Journal
from treadle.system.files import write_atomically


def attach_records(journal: Journal, root: Path, tree: str, *, register: bool) -> None:
    """Make the records under the path `tree` those of the repository that is at `root` now.

    Without `register`, a repository that has no id is not given one, and so is not written to.
    """
    own = _read(root)
    known = journal.repositories()
    if own and known.get(own) == tree:
        return
    if own in known and _read(Path(known[own])) == own:  # The original is still in its place.
        own = ""
    for other, place in known.items():
        if place == tree:
            journal.move_repository(other, f"{tree} (an earlier repository, {other[:6]})")
    if own:
        journal.move_repository(own, tree)
    elif register:
        file = _id_file(root)
        file.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(file, (own := os.urandom(16).hex()).encode())
        journal.move_repository(own, tree)


def _id_file(root: Path) -> Path:
    git_dir = root / ".git"
    if git_dir.is_file():  # A linked worktree or a submodule names its git folder.
        git_dir = root / os.fsdecode(git_dir.read_bytes()).strip().removeprefix("gitdir: ")
    return git_dir / "treadle" / "id"


def _read(root: Path) -> str:
    try:
        return _id_file(root).read_text(errors="replace")
    except OSError:
        return ""
