"""Snapshots of a working tree, as git trees made in a private index.

The index is kept between snapshots: its stat cache is what makes them cheap.
"""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from treadle.system.files import SCRATCH_SUFFIX
from treadle.system.git import Change, Entry, Git, Output
from treadle.workspaces.repository import Repository

Entries = Mapping[str, Entry | None]
GITLINK = "160000"

# Never a task's work, even in a repository that forgot to ignore them.
LITTER = f"""\
__pycache__/
node_modules/
.coverage
.DS_Store
*{SCRATCH_SUFFIX}
**/.claude/scheduled_tasks.lock
**/.opencode/.gitignore
/.loop/state/
/.loop/journal/
"""
_NOT_ADDABLE = ("does not have a commit checked out", "Permission denied", "nable to index file")
_SHELVER = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Treadle"), ("EMAIL", "treadle@localhost"))
}


def clone_file(source: Path, target: Path) -> None:
    """git replaces an index and never edits one, so a hard link is as good as a copy."""
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except FileNotFoundError:
        pass  # A repository has no index before its first `git add`.
    except OSError:
        shutil.copy2(source, target)  # With its time, which git compares with the files'.


def signature(path: Path) -> tuple[int, int]:
    """Tells one index file from another, and is the same for a clone."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return 0, 0
    return status.st_mtime_ns, status.st_size


def folders(path: str) -> list[str]:
    """The folders above `path`."""
    return [path[:at] for at, char in enumerate(path) if char == "/"]


def nul_list(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def _edited_submodules(status: list[str]) -> list[str]:
    rows = (row.split(" ", 8) for row in status if row[0] == "1")
    return [row[8] for row in rows if row[2][0] == "S" and row[2][2:] != ".."]


def shelve(git: Git, label: str, parent: str, old: str, new: str) -> str:
    """Keep `new` as a commit on top of `old`, so that `git cherry-pick -n` brings it back."""
    # Named by content: shelving twice is harmless, and no shelf is ever overwritten.
    ref = f"refs/treadle/{label}/{old[:3]}{new[:7]}"
    if not git.resolve(ref):
        before = commit_tree(git, old, parent, f"Before {label}")
        git.run("update-ref", ref, commit_tree(git, new, before, f"Shelf {label}"))
    return ref


def commit_tree(git: Git, tree: str, parent: str, message: str) -> str:
    parents = ("-p", parent) if parent else ()
    return git.run("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=_SHELVER).text


class Snapshots:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.git = repo.git
        self.index = repo.private / "index"
        self.tree = ""
        """What the private index holds, when that is known."""
        self.has_flags = False
        """The user's index tells git to overlook some files, and the private one does not."""
        self.unaddable: set[str] = set()
        self._diffs: dict[tuple[str, str], dict[str, Change]] = {}
        excludes = repo.private / "excludes"
        self._write_excludes()
        self._options = ("-c", f"core.excludesFile={excludes}", "-c", "core.safecrlf=false")
        for lock in repo.private.glob("*index.lock"):  # Ours alone: we hold the tree's lock.
            lock.unlink()
        self.seed(repo.index)

    def exclude(self, patterns: list[str]) -> None:
        """From now on, in this working tree."""
        (self.repo.private / "hidden").write_bytes(os.fsencode("\n".join(patterns)))
        self._write_excludes()

    def _write_excludes(self) -> None:
        hidden = self.repo.private / "hidden"
        parts = (
            LITTER.encode(),
            self._users_excludes(),
            hidden.read_bytes() if hidden.exists() else b"",
        )
        (self.repo.private / "excludes").write_bytes(b"\n".join(parts))

    def _users_excludes(self) -> bytes:
        named = self.git.run("config", "--path", "core.excludesFile", check=False).text
        home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        try:
            return (self.repo.root / (named or f"{home}/git/ignore")).read_bytes()
        except OSError:
            return b""

    def seed(self, index: Path) -> None:
        clone_file(index, self.index)
        self.tree = ""
        rows = [row for row in self.run("ls-files", "-vz").fields if row[0] != "H"]
        assumed = [row[2:] for row in rows if row[0].islower()]
        # One that is not on disk belongs to a sparse checkout, and must not look deleted.
        skipped = [r[2:] for r in rows if r[0] in "Ss" and os.path.lexists(self.repo.root / r[2:])]
        self.has_flags = bool(assumed or skipped)
        for flag, paths in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
            if paths:  # Edits to such files would be invisible.
                self.run("update-index", "-z", flag, "--stdin", stdin=nul_list(paths))

    def mirror(self, tree: str) -> None:
        """Start from the real index, which git has just set to `tree`."""
        clone_file(self.repo.index, self.index)
        self.tree = tree

    def run(self, *args: str, stdin: bytes | None = None, check: bool = True) -> Output:
        return self.git.run(*self._options, *args, index=self.index, stdin=stdin, check=check)

    def survey(self) -> tuple[list[str], list[str]]:
        """Take a snapshot if one is due. Returns what git ignores, and submodules with edits."""
        rows = self._status("-uall", "--ignored=matching")
        if not self.tree or any(
            row[0] in "?u" or (row[0] == "1" and row[3] != ".") for row in rows
        ):
            self.take()
        return [row[2:] for row in rows if row[0] == "!"], _edited_submodules(rows)

    def ignored(self) -> list[str]:
        args = ("ls-files", "-oiz", "--directory", "--no-empty-directory", "--exclude-standard")
        return self.run(*args).fields

    def edited_submodules(self) -> list[str]:
        return _edited_submodules(self._status("-unormal"))

    def _status(self, *args: str) -> list[str]:
        return self.run("status", "--porcelain=v2", "-z", "--no-renames", *args).fields

    def take(self) -> str:
        added = self.run("add", "-A", "-v", "--ignore-errors", check=False)
        errors = [line for line in added.error.splitlines() if line.startswith(("error", "fatal"))]
        if added.code > 1 or any(not any(s in line for s in _NOT_ADDABLE) for line in errors):
            raise self.git.failure(["add"], added)
        self.unaddable = {line for line in errors if _NOT_ADDABLE[2] not in line}
        if added.data or not self.tree:
            self.tree = self.run("write-tree").text
        return self.tree

    def diff(self, old: str, new: str) -> dict[str, Change]:
        if (old, new) not in self._diffs:
            if len(self._diffs) > 16:
                self._diffs.clear()
            self._diffs[old, new] = self.git.diff(old, new)
        return self._diffs[old, new]

    def write_entries(self, index: Path, entries: Entries) -> None:
        """Set or remove paths in an index."""
        nothing = Entry("0", "0" * len(self.repo.empty_tree))
        # Removals first, so that a file can give way to a folder of the same name.
        ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
        rows = [f"{' '.join(entry or nothing)}\t{path}" for path, entry in ordered]
        if rows:
            self.git.run("update-index", "-z", "--index-info", index=index, stdin=nul_list(rows))

    def amend(self, entries: Entries) -> str:
        """Change the latest snapshot, but not the files."""
        if entries:
            self.write_entries(self.index, entries)
            self.tree = self.run("write-tree").text
        return self.tree

    def derive(self, tree: str, entries: Entries) -> str:
        """`tree` with other entries."""
        if not entries:
            return tree
        scratch = self.repo.private / "scratch-index"
        self.git.run("read-tree", tree, index=scratch)
        self.write_entries(scratch, entries)
        return self.git.run("write-tree", index=scratch).text

    def check_out(self, entries: Entries) -> None:
        """Write `entries` to the files. The caller has saved what they replace."""
        now = self.take()
        wanted = self.derive(now, entries)
        self.tree = ""
        self.run("update-index", "-q", "--refresh", check=False)
        self.run("read-tree", "-m", "-u", "--no-recurse-submodules", now, wanted)
        self.tree = wanted

    def shelve(self, label: str, parent: str, old: str, new: str) -> str:
        return shelve(self.git, label, parent, old, new)

    def shelves(self, label: str) -> list[str]:
        listed = self.git.run("for-each-ref", "--format=%(refname)", f"refs/treadle/{label}/")
        return listed.text.split()
