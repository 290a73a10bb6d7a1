"""Symbolic links that stand in for an ignored folder, such as a shared `node_modules`."""

import shutil
from collections.abc import Iterable

from treadle.workspaces import disk
from treadle.workspaces.snapshots import Snapshots, nul_list


def to_ignored_folders(snapshots: Snapshots, paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that link to a folder, and that git would ignore if they were one.

    A rule that ends in a slash does not match a link, so git is asked in a scratch tree, which has
    the same rules and a folder in the place of each link.
    """
    root, scratch = snapshots.repo.root, snapshots.repo.private / "scratch-tree"
    if not (links := [path for path in paths if (root / path).is_dir()]):
        return []
    disk.remove_folder(scratch)
    for path in links:
        (scratch / path).mkdir(parents=True, exist_ok=True)
        for folder in ("", *disk.folders(path)):
            if (root / folder / ".gitignore").is_file():
                shutil.copyfile(root / folder / ".gitignore", scratch / folder / ".gitignore")
    place = ("-C", str(scratch), f"--git-dir={snapshots.repo.git_dir}", "--work-tree=.")
    asked = ("check-ignore", "--no-index", "-z", "--stdin")
    found = snapshots.run(*place, *asked, stdin=nul_list(links), check=False)
    disk.remove_folder(scratch)
    if found.code > 1:  # 1 means that none is ignored.
        raise snapshots.git.failure(asked, found)
    return found.fields
