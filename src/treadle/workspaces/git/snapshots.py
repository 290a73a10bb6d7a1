"""This module takes snapshots of a working tree, and saves them on shelves.

A snapshot is a git tree of every file that is not ignored, whether it is tracked or not. It is
made in a private index, so the user's own index does not change. The private index is kept
between snapshots, because its cache of file times is what makes them cheap. Treadle finds a task's
change by comparing two snapshots, and undoes it by going back to the first.

A shelf is a ref under refs/treadle/ that keeps a change which was taken out of the tree.
"""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from treadle.system.files import TEMPORARY_SUFFIX
from treadle.system.git import Change, Entry, Git, Output, config_folder, nul_list
from treadle.workspaces.git.index_file import copy_index
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.git.snapshot_refs import SnapshotRefs

Entries = Mapping[str, Entry | None]
"""This gives the entry for each path, or None where the path is to be removed."""

# An entry of a git tree has one of these modes. A gitlink is the commit of a nested repository.
REGULAR = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
GITLINK = "160000"

# These files are never a task's work, even in a repository that does not ignore them.
_ALWAYS_EXCLUDED = f"""\
__pycache__/
node_modules/
.coverage
.DS_Store
*{TEMPORARY_SUFFIX}
**/.claude/scheduled_tasks.lock
**/.opencode/.gitignore
/.loop/state/
/.loop/journal/
"""
# These errors of `git add` concern single paths, so the snapshot of the others is still good.
# "nable" matches both "Unable" and "unable".
_NOT_ADDABLE = re.compile(
    "does not have a commit checked out|Permission denied|invalid path|nable to (?:index|add) "
)
# These override the user's settings that would hide a change from `git add`, or make it fail.
_SETTING_OVERRIDES = (
    "core.sparseCheckout=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "advice.addEmbeddedRepo=false",
)
_TREADLE_IDENTITY = {
    "GIT_AUTHOR_NAME": "Treadle",
    "GIT_AUTHOR_EMAIL": "treadle@localhost",
    "GIT_COMMITTER_NAME": "Treadle",
    "GIT_COMMITTER_EMAIL": "treadle@localhost",
}


def is_gitlink(entry: Entry | None) -> bool:
    return entry is not None and entry.mode == GITLINK


def skip_worktree_paths(rows: Iterable[str]) -> set[str]:
    """Return the paths that the `rows` of `git ls-files -v` show as outside a sparse checkout."""
    return {row[2:] for row in rows if row[0] in "Ss"}


def _ignore_pattern(path: str) -> str:
    """Return the line of a .gitignore file that matches this path alone."""
    # Punctuation is escaped. A rule cannot hold a line break, so the wildcard "?" stands for one.
    return re.sub(r"[^\w/\n]", r"\\\g<0>", f"/{path}").replace("\n", "?")


def index_rows(repo: Repository, entries: Entries) -> list[str]:
    """Return the rows with which `git update-index --index-info` sets or removes these paths."""
    removal = Entry("0", "0" * len(repo.empty_tree))
    # Removals come first, so that a folder can replace a file of the same name.
    ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
    return [f"{' '.join(entry or removal)}\t{path}" for path, entry in ordered]


def shelve(git: Git, label: str, parent: str, old: str, new: str) -> str:
    """Save the change from tree `old` to tree `new` on a shelf, and return the shelf's ref.

    The shelf is a commit of `new` on a commit of `old`, so `git cherry-pick -n` applies it.
    """
    # The name comes from the content, so shelving twice is harmless and overwrites nothing.
    ref = f"refs/treadle/{label}/{old[:3]}{new[:7]}"
    if not git.resolve(ref):
        before = commit_tree(git, old, parent, f"Before {label}")
        git.run("update-ref", ref, commit_tree(git, new, before, f"Shelf {label}"))
    return ref


def commit_tree(git: Git, tree: str, parent: str, message: str) -> str:
    """Make an unsigned commit in Treadle's name, on no branch, and return its id."""
    parents = ("-p", parent) if parent else ()
    args = ("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)
    return git.run(*args, env=_TREADLE_IDENTITY).text


@dataclass(frozen=True)
class TreeStatus:
    """This says how the files differ from the latest snapshot. A folder ends in a slash."""

    ignored: list[str]
    untracked: list[str]
    has_edits: bool


class SnapshotStore:
    """This manages the private index of one working tree, which holds the latest snapshot."""

    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.git = repo.git
        self.index = repo.private / "index"
        self.refs = SnapshotRefs(repo)
        self.tree = ""
        """This is the tree that the private index holds, or "" when that is not known."""
        self.has_flags = False
        """This says whether the user's index has flags, such as assume-unchanged, on any file."""
        self.add_errors: set[str] = set()
        """These are git's messages about the files that it could not add to the latest snapshot."""
        self._absent: dict[str, list[str]] = {}
        """This lists, by folder, the files that a sparse checkout leaves out."""
        self._vendored: set[str] = set()
        """These node_modules folders hold tracked files."""
        self._temporary_patterns: list[str] = []
        self._entries_tree = ""
        self._entries: Entries = {}
        self._diffs: dict[tuple[str, str], dict[str, Change]] = {}
        settings = (f"core.excludesFile={repo.private / 'excludes'}", *_SETTING_OVERRIDES)
        self._options = [word for setting in settings for word in ("-c", setting)]
        self._users_patterns = self._read_users_excludes()
        # The run holds the tree's lock, so any lock on a private index was left by a dead process.
        for lock in repo.private.glob("*index.lock"):
            lock.unlink()
        self.load_index(repo.index)

    def exclude(self, paths: Iterable[str]) -> None:
        """Keep these untracked paths out of snapshots, in place of any that were named before."""
        hidden = self.repo.private / "hidden"
        patterns = os.fsencode("\n".join(map(_ignore_pattern, paths)))
        if patterns or hidden.exists():
            hidden.write_bytes(patterns)
            self._write_excludes()

    def exclude_temporarily(self, paths: Iterable[str]) -> None:
        """Do as `exclude` does, with a second list that does not outlast this process."""
        patterns = list(map(_ignore_pattern, paths))
        if patterns != self._temporary_patterns:
            self._temporary_patterns = patterns
            self._write_excludes()

    def _write_excludes(self) -> None:
        """Write the extra ignore rules to the file that `run` gives git as core.excludesFile."""
        hidden = self.repo.private / "hidden"
        parts = (
            _ALWAYS_EXCLUDED.encode(),
            *(os.fsencode(f"!{_ignore_pattern(folder)}") for folder in self._vendored),
            self._users_patterns,
            hidden.read_bytes() if hidden.exists() else b"",
            *map(os.fsencode, self._temporary_patterns),
        )
        (self.repo.private / "excludes").write_bytes(b"\n".join(parts))

    def _read_users_excludes(self) -> bytes:
        """Return the user's global ignore rules, which Treadle's excludes file has to repeat."""
        configured = self.git.run("config", "--path", "core.excludesFile", check=False).text
        try:
            return (self.repo.root / (configured or config_folder() / "ignore")).read_bytes()
        except OSError:
            return b""

    def load_index(self, index: Path) -> None:
        """Start again from a copy of `index`, without the flags that would hide edits."""
        copy_index(index, self.index)
        self.tree, self._absent = "", {}
        rows = self.run("ls-files", "-vz").fields  # Each row is a tag, a space and a path.
        # In a project that commits a node_modules folder, new files there are part of the work.
        self._vendored = {
            row[2:].partition("node_modules/")[0] + "node_modules/"
            for row in rows
            if "node_modules/" in row
        }
        self._write_excludes()
        # The tag of an ordinary file is "H". A tag in lower case means assume-unchanged.
        flagged = [row for row in rows if row[0] != "H"]
        self.has_flags = bool(flagged)
        self._set_flag("--no-assume-unchanged", [row[2:] for row in flagged if row[0].islower()])
        self._record_absent(skip_worktree_paths(flagged))
        self._unskip_present_files()

    def _set_flag(self, flag: str, paths: list[str]) -> None:
        if paths:
            self.run("update-index", "-z", flag, "--stdin", stdin=nul_list(paths))

    def _record_absent(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._absent.setdefault(os.path.dirname(path), []).append(path)

    def leave_absent(self, paths: list[str]) -> None:
        """Keep these entries although their files are not on disk, as a sparse checkout does."""
        self._set_flag("--skip-worktree", paths)
        self._record_absent(paths)

    def _unskip_present_files(self) -> None:
        """Have git look at each file outside a sparse checkout that is on disk after all."""
        root = self.repo.root
        appeared: list[str] = []
        for folder, paths in self._absent.items():
            if os.path.lexists(root / folder):
                present = {path for path in paths if os.path.lexists(root / path)}
                paths[:] = [path for path in paths if path not in present]
                appeared += present
        if appeared:
            indexed = set(self.run("ls-files", "-z").fields)
            self._set_flag("--no-skip-worktree", [path for path in appeared if path in indexed])

    def copy_real_index(self, tree: str) -> None:
        """Start again from the working tree's real index, which git has just set to `tree`."""
        if self.has_flags:
            self.load_index(self.repo.index)
        else:
            copy_index(self.repo.index, self.index)
        self.tree = tree

    def run(
        self, *args: str, index: Path | None = None, stdin: bytes | None = None, check: bool = True
    ) -> Output:
        """Run git with the settings for snapshots, on the private index unless given another."""
        index = index or self.index
        return self.git.run(*self._options, *args, index=index, stdin=stdin, check=check)

    def status(self) -> TreeStatus:
        self._unskip_present_files()
        options = ("--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty")
        rows = self.run("status", *options, "-uall", "--ignored=matching").fields
        return TreeStatus(
            ignored=[row[2:] for row in rows if row[0] == "!"],
            untracked=[row[2:] for row in rows if row[0] == "?"],
            # A "u" row is unmerged. In a "1 XY" row, Y is a dot if the file matches the index.
            has_edits=any(row[0] == "u" or (row[0] == "1" and row[3] != ".") for row in rows),
        )

    def ignored_entries(self) -> list[str]:
        """Return the paths in the latest snapshot that an ignore rule matches."""
        return self.run("ls-files", "-ciz", "--exclude-standard").fields

    def left_out(self) -> list[str]:
        """Return what git could not add to the snapshot, such as a repository with no commit."""
        if not self.add_errors:
            return []
        untracked = self.run("ls-files", "-oz", "--exclude-standard").fields
        return [path.rstrip("/") for path in untracked]

    def take(self) -> str:
        """Take a snapshot of the files as they are now, and return its tree."""
        self._unskip_present_files()
        changed = self._add_all()
        if b"remove '" in changed and self.repo.ignores_case:
            # While the old name was in the index, git skipped a new name in another letter case.
            self._add_all()
        if changed or not self.tree:
            self._write_tree()
        return self.tree

    def _add_all(self) -> bytes:
        """Bring the private index up to date, and return git's list of what that changed."""
        changed = b""
        for _ in range(3):
            output = self.run("add", "-A", "-v", "--ignore-errors", check=False)
            changed += output.data
            # An editor's or a server's temporary file may vanish while git reads the folder.
            if not (output.code and "No such file or directory" in output.error):
                break
        lines = output.error.splitlines()
        self.add_errors = {line for line in lines if _NOT_ADDABLE.search(line)}
        errors = {line for line in lines if line.startswith(("error", "fatal"))}
        has_other_errors = bool(errors - self.add_errors)
        failed_without_reason = output.code != 0 and not self.add_errors
        if output.code > 1 or has_other_errors or failed_without_reason:
            self.tree = ""
            raise self.git.failure(["add"], output)
        return changed

    def _write_tree(self) -> None:
        self.tree = ""  # If git fails, the old tree must not pass for the index's content.
        self.tree = self.run("write-tree").text
        self.refs.keep(self.tree)

    def diff(self, old: str, new: str) -> dict[str, Change]:
        """Return the changes between two trees. The result is cached, so do not modify it."""
        if (old, new) not in self._diffs:
            if len(self._diffs) > 16:
                self._diffs.clear()
            self._diffs[old, new] = self.git.diff(old, new)
        return self._diffs[old, new]

    def entries(self) -> Entries:
        """Return every entry of the latest snapshot."""
        if self._entries_tree != self.tree:
            added = self.diff(self.repo.empty_tree, self.tree)
            self._entries = {path: change.new for path, change in added.items()}
            self._entries_tree = self.tree
        return self._entries

    def write_entries(self, index: Path, entries: Entries) -> None:
        """Set or remove paths in an index."""
        if rows := index_rows(self.repo, entries):
            self.run("update-index", "-z", "--index-info", index=index, stdin=nul_list(rows))

    def amend(self, entries: Entries) -> str:
        """Change the latest snapshot, but not the files, and return its new tree."""
        if entries:
            self.write_entries(self.index, entries)
            self._write_tree()
        return self.tree

    def scratch_index(self, tree: str) -> Path:
        """Return an index that holds `tree`. It is valid until the next call."""
        scratch = self.repo.private / "scratch-index"
        self.run("read-tree", tree, index=scratch)
        return scratch

    def tree_with(self, tree: str, entries: Entries) -> str:
        """Return the tree that results from setting `entries` in `tree`."""
        if not entries:
            return tree
        scratch = self.scratch_index(tree)
        self.write_entries(scratch, entries)
        new_tree = self.run("write-tree", index=scratch).text
        self.refs.keep(new_tree)
        return new_tree

    def shelve(self, label: str, parent: str, old: str, new: str) -> str:
        return shelve(self.git, label, parent, old, new)

    def shelves(self, label: str) -> list[str]:
        """Return the refs of the shelves with this label."""
        output = self.git.run("for-each-ref", "--format=%(refname)", f"refs/treadle/{label}/")
        return output.text.split()
