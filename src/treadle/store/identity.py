"""This module ties the journal's records to a repository, and not to the path that it has now.

Each working tree gets a random id in its git folder, and the journal holds the path at which each
id was last seen. So records follow a repository that is moved, while a copy of a repository, or a
new one at an old path, starts without any. The runs of a job stay with the path that the job names.
"""

import os
from pathlib import Path

from treadle.store.journal import Journal
from treadle.system.files import write_atomically


def attach_records(journal: Journal, root: Path, tree: str, *, register: bool) -> None:
    """Associate the repository at `root` with its records. `tree` is `root` as the journal has it.

    If `register` is false, no id file is written, but the journal may still be updated.
    """
    repository_id = _read_id(root)
    paths_by_id = journal.repositories()
    if repository_id and paths_by_id.get(repository_id) == tree:
        return
    old_path = paths_by_id.get(repository_id)
    if old_path and _read_id(Path(old_path)) == repository_id and not root.samefile(old_path):
        repository_id = ""  # This is a copy, because the original is still in its place.
    for other_id, path in paths_by_id.items():
        if path == tree:  # Another repository had this path, so its records get another name.
            journal.move_repository(other_id, f"{tree} (an earlier repository, {other_id[:6]})")
    if repository_id:
        journal.move_repository(repository_id, tree)
    elif register:
        file = _id_file(root)
        file.parent.mkdir(mode=0o700, exist_ok=True)
        repository_id = os.urandom(16).hex()
        write_atomically(file, repository_id.encode())
        journal.move_repository(repository_id, tree)


def _id_file(root: Path) -> Path:
    git_dir = root / ".git"
    if git_dir.is_file():  # A linked worktree or a submodule names its git folder.
        git_dir = root / os.fsdecode(git_dir.read_bytes()).strip().removeprefix("gitdir: ")
    return git_dir / "treadle" / "id"


def _read_id(root: Path) -> str:
    try:
        return _id_file(root).read_text(errors="replace")
    except OSError:
        return ""
