"""Snapshots of a working tree, as git trees made in a private index.

The index is kept between snapshots: its stat cache is what makes them cheap.
"""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from treadle.system.files import SCRATCH_SUFFIX
from treadle.system.git import Change, Entry, Git, Output, config_folder
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshot_refs import SnapshotRefs

Entries = Mapping[str, Entry | None]
GITLINK = "160000"

# Never a task's work, even in a repository that forgot to ignore them.
_ALWAYS_EXCLUDED = f"""\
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
_NOT_ADDABLE = re.compile(
    "does not have a commit checked out|Permission denied|invalid path|nable to (?:index|add) "
)
# Each of these settings of the user's would hide a change from `git add`, or stop it.
_SEE_EVERYTHING = (
    "core.sparseCheckout=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "advice.addEmbeddedRepo=false",
)
_SHELVER = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Treadle"), ("EMAIL", "treadle@localhost"))
}


def copy_index(source: Path, target: Path) -> None:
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


def nul_list(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def _pattern(path: str) -> str:
    """Return the line of a .gitignore file that matches this path alone."""
    return re.sub(r"[^\w/\n]", r"\\\g<0>", f"/{path}").replace("\n", "?")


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


@dataclass(frozen=True)
class TreeStatus:
    """How the files differ from the latest snapshot. An ignored folder's path ends in a slash."""

    ignored: list[str]
    untracked: list[str]
    has_edits: bool


class Snapshots:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.git = repo.git
        self.index = repo.private / "index"
        self.refs = SnapshotRefs(repo)
        self.tree = ""
        """What the private index holds, when that is known."""
        self.has_flags = False
        """The user's index tells git to overlook some files, and the private one does not."""
        self.unaddable: set[str] = set()
        """What git said of the files that the latest snapshot lacks."""
        self._absent: dict[str, list[str]] = {}
        """The files that a sparse checkout leaves out, by folder."""
        self._vendored: set[str] = set()
        self._withheld: list[str] = []
        self._entries: tuple[str, Entries] = "", {}
        self._diffs: dict[tuple[str, str], dict[str, Change]] = {}
        settings = (f"core.excludesFile={repo.private / 'excludes'}", *_SEE_EVERYTHING)
        self._options = [word for setting in settings for word in ("-c", setting)]
        self._users_patterns = self._users_excludes()
        for lock in repo.private.glob("*index.lock"):  # Ours alone: we hold the tree's lock.
            lock.unlink()
        self.load_index(repo.index)

    def exclude(self, paths: Iterable[str]) -> None:
        """Keep these untracked paths out of snapshots, in place of any named before."""
        hidden = self.repo.private / "hidden"
        patterns = os.fsencode("\n".join(map(_pattern, paths)))
        if patterns or hidden.exists():
            hidden.write_bytes(patterns)
            self._write_excludes()

    def exclude_temporarily(self, paths: Iterable[str]) -> None:
        """Do as `exclude` does, with a second list that does not outlast this process."""
        if (patterns := list(map(_pattern, paths))) != self._withheld:
            self._withheld = patterns
            self._write_excludes()

    def _write_excludes(self) -> None:
        hidden = self.repo.private / "hidden"
        parts = (
            _ALWAYS_EXCLUDED.encode(),
            *(os.fsencode(f"!{_pattern(folder)}") for folder in self._vendored),
            self._users_patterns,
            hidden.read_bytes() if hidden.exists() else b"",
            *map(os.fsencode, self._withheld),
        )
        (self.repo.private / "excludes").write_bytes(b"\n".join(parts))

    def _users_excludes(self) -> bytes:
        named = self.git.run("config", "--path", "core.excludesFile", check=False).text
        try:
            return (self.repo.root / (named or config_folder() / "ignore")).read_bytes()
        except OSError:
            return b""

    def load_index(self, index: Path) -> None:
        """Start again from a copy of `index`, without the flags that would hide edits."""
        copy_index(index, self.index)
        self.tree, self._absent = "", {}
        rows = self.run("ls-files", "-vz").fields
        # A project that commits a node_modules folder means the files that it adds there.
        found = (row[2:].partition("node_modules/") for row in rows if "node_modules/" in row)
        self._vendored = {f"{before}node_modules/" for before, _, _ in found}
        self._write_excludes()
        flagged = [row for row in rows if row[0] != "H"]
        self.has_flags = bool(flagged)
        self._set_flag("--no-assume-unchanged", [row[2:] for row in flagged if row[0].islower()])
        self._note_absent(row[2:] for row in flagged if row[0] in "Ss")
        self._see_returned_files()

    def _set_flag(self, flag: str, paths: list[str]) -> None:
        if paths:
            self.run("update-index", "-z", flag, "--stdin", stdin=nul_list(paths))

    def _note_absent(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._absent.setdefault(os.path.dirname(path), []).append(path)

    def leave_absent(self, paths: list[str]) -> None:
        """Keep these entries although their files are not on disk, as a sparse checkout does."""
        self._set_flag("--skip-worktree", paths)
        self._note_absent(paths)

    def _see_returned_files(self) -> None:
        """Have git look at each file outside a sparse checkout that is on disk after all."""
        root = self.repo.root
        returned: list[str] = []
        for folder, paths in self._absent.items():
            if os.path.lexists(root / folder):
                present = {path for path in paths if os.path.lexists(root / path)}
                paths[:] = [path for path in paths if path not in present]
                returned += present
        if returned:
            listed = set(self.run("ls-files", "-z").fields)
            self._set_flag("--no-skip-worktree", [path for path in returned if path in listed])

    def copy_real_index(self, tree: str) -> None:
        """Start from the real index, which git has just set to `tree`."""
        if self.has_flags:
            self.load_index(self.repo.index)
        else:
            copy_index(self.repo.index, self.index)
        self.tree = tree

    def run(
        self, *args: str, index: Path | None = None, stdin: bytes | None = None, check: bool = True
    ) -> Output:
        index = index or self.index
        return self.git.run(*self._options, *args, index=index, stdin=stdin, check=check)

    def survey(self) -> TreeStatus:
        self._see_returned_files()
        options = ("--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty")
        rows = self.run("status", *options, "-uall", "--ignored=matching").fields
        return TreeStatus(
            ignored=[row[2:] for row in rows if row[0] == "!"],
            untracked=[row[2:] for row in rows if row[0] == "?"],
            has_edits=any(row[0] == "u" or (row[0] == "1" and row[3] != ".") for row in rows),
        )

    def left_out(self) -> list[str]:
        """Return what the latest snapshot could not take, such as a repository with no commit."""
        if not self.unaddable:
            return []
        listed = self.run("ls-files", "-oz", "--exclude-standard").fields
        return [path.rstrip("/") for path in listed]

    def take(self) -> str:
        self._see_returned_files()
        changed = self._add_all()
        if b"remove '" in changed and self.repo.ignores_case:
            # While the old name was in the index, git passed over a new one in another case.
            self._add_all()
        if changed or not self.tree:
            self._write_tree()
        return self.tree

    def _add_all(self) -> bytes:
        """Bring the private index up to date, and return git's list of what that changed."""
        changed = b""
        for _ in range(3):
            added = self.run("add", "-A", "-v", "--ignore-errors", check=False)
            changed += added.data
            # An editor's or a server's temporary file may vanish while git reads the folder.
            if not (added.code and "No such file or directory" in added.error):
                break
        lines = added.error.splitlines()
        self.unaddable = {line for line in lines if _NOT_ADDABLE.search(line)}
        errors = {line for line in lines if line.startswith(("error", "fatal"))}
        if added.code > 1 or errors - self.unaddable or (added.code and not self.unaddable):
            self.tree = ""
            raise self.git.failure(["add"], added)
        return changed

    def _write_tree(self) -> None:
        self.tree = ""
        self.tree = self.run("write-tree").text
        self.refs.keep(self.tree)

    def diff(self, old: str, new: str) -> dict[str, Change]:
        if (old, new) not in self._diffs:
            if len(self._diffs) > 16:
                self._diffs.clear()
            self._diffs[old, new] = self.git.diff(old, new)
        return self._diffs[old, new]

    def entries(self) -> Entries:
        """Return all that the latest snapshot holds."""
        if self._entries[0] != self.tree:
            added = self.diff(self.repo.empty_tree, self.tree)
            self._entries = self.tree, {path: change.new for path, change in added.items()}
        return self._entries[1]

    def write_entries(self, index: Path, entries: Entries) -> None:
        """Set or remove paths in an index."""
        nothing = Entry("0", "0" * len(self.repo.empty_tree))
        # Removals first, so that a file can give way to a folder of the same name.
        ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
        rows = [f"{' '.join(entry or nothing)}\t{path}" for path, entry in ordered]
        if rows:
            self.run("update-index", "-z", "--index-info", index=index, stdin=nul_list(rows))

    def amend(self, entries: Entries) -> str:
        """Change the latest snapshot, but not the files."""
        if entries:
            self.write_entries(self.index, entries)
            self._write_tree()
        return self.tree

    def scratch_index(self, tree: str) -> Path:
        """Return an index that holds `tree`, until the next call."""
        scratch = self.repo.private / "scratch-index"
        self.run("read-tree", tree, index=scratch)
        return scratch

    def tree_with(self, tree: str, entries: Entries) -> str:
        """`tree` with other entries."""
        if not entries:
            return tree
        scratch = self.scratch_index(tree)
        self.write_entries(scratch, entries)
        derived = self.run("write-tree", index=scratch).text
        self.refs.keep(derived)
        return derived

    def shelve(self, label: str, parent: str, old: str, new: str) -> str:
        return shelve(self.git, label, parent, old, new)

    def shelves(self, label: str) -> list[str]:
        listed = self.git.run("for-each-ref", "--format=%(refname)", f"refs/treadle/{label}/")
        return listed.text.split()
