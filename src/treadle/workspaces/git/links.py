"""This module finds symbolic links that take the place of an ignored folder.

An agent may link `.venv`, for example, to a folder elsewhere. The ignore rule `.venv/` does not
match a link, so the link would end up in the task's commit.
"""

import shutil
from collections.abc import Iterable

from treadle.system.git import nul_list
from treadle.workspaces.files import disk
from treadle.workspaces.git.snapshots import SnapshotStore


def to_ignored_folders(snapshots: SnapshotStore, paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that link to a folder, and that git would ignore if they were one.

    A rule that ends in a slash does not match a link. So git is run in a scratch tree that has
    the same rules, and a folder in the place of each link.
    """
    root = snapshots.repo.root
    scratch = snapshots.repo.private / "scratch-tree"
    links = [path for path in paths if (root / path).is_dir()]
    if not links:
        return []
    disk.remove_folder(scratch)
    for path in links:
        (scratch / path).mkdir(parents=True, exist_ok=True)
        for folder in ("", *disk.folders(path)):
            if (root / folder / ".gitignore").is_file():
                shutil.copyfile(root / folder / ".gitignore", scratch / folder / ".gitignore")
    in_scratch = ("-C", str(scratch), f"--git-dir={snapshots.repo.git_dir}", "--work-tree=.")
    args = ("check-ignore", "--no-index", "-z", "--stdin")
    output = snapshots.run(*in_scratch, *args, stdin=nul_list(links), check=False)
    disk.remove_folder(scratch)
    if output.code > 1:  # Exit code 1 only means that none of the paths is ignored.
        raise snapshots.git.failure(args, output)
    return output.fields
