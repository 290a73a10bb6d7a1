"""A git repository: where its parts are, and what HEAD and the history say."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.text import tail
from treadle.system.git import Git, GitError, wait_for_lock
from treadle.workspaces.disk import READABLE_BY_OTHERS

# What shows that an operation is under way, and the command that it belongs to.
_OPERATION_REFS = {
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
# Not git's own trailer parser: a squash merge leaves them indented, in mid-message.
_TRAILERS = re.compile(r"^\s*Treadle-Source: (.*)\n\s*Treadle-Task: (.*)$", re.MULTILINE)


def _private_folder(git_dir: Path) -> Path:
    path = git_dir / "treadle"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


@dataclass
class Repository:
    git: Git
    root: Path
    git_dir: Path
    config: Path
    hooks: Path
    _trees: dict[str, str] = field(default_factory=dict, init=False)

    @classmethod
    def find(cls, cwd: Path) -> "Repository":
        asked = (
            "--show-toplevel",
            "--absolute-git-dir",
            "--git-path",
            "config",
            "--git-path",
            "hooks",
        )
        answer = Git(cwd).run("rev-parse", "--path-format=absolute", *asked, check=False)
        if answer.code:
            if "not a git repository" not in answer.error:
                raise TreadleError(f"git cannot work in {cwd}: {tail(answer.error, 6)}")
            raise TreadleError(
                f"{cwd} is not in a git repository",
                "Treadle needs one to see and undo an agent's changes. Run: git init",
            )
        root, *others = map(Path, answer.text.split("\n"))
        return cls(Git(root), root, *others)

    @property
    def index(self) -> Path:
        return self.git_dir / "index"

    @property
    def common_dir(self) -> Path:
        """The git folder that all of the repository's worktrees share."""
        return self.config.parent

    @cached_property
    def private(self) -> Path:
        """Treadle's own folder for this working tree."""
        return _private_folder(self.git_dir)

    @cached_property
    def shared(self) -> Path:
        """Treadle's own folder for what must outlast a worktree."""
        return _private_folder(self.common_dir)

    @cached_property
    def tracks_modes(self) -> bool:
        return self.is_enabled("core.fileMode", default=True)

    @cached_property
    def ignores_case(self) -> bool:
        return self.is_enabled("core.ignoreCase")

    def readers_of_objects(self) -> int:
        """Return the mode bits with which other people can read git's objects."""
        return (self.git_dir / "HEAD").stat().st_mode & READABLE_BY_OTHERS

    def is_enabled(self, key: str, *, default: bool = False) -> bool:
        asked = ("config", "--type=bool", f"--default={default}", "--get", key)
        return self.git.run(*asked).text == "true"

    def find_hooks(self) -> Path:
        """Return the folder from which git would run hooks now."""
        return Path(self.git.run("rev-parse", "--path-format=absolute", "--git-path", "hooks").text)

    def read_blob(self, oid: str) -> bytes:
        found = self.git.lookup(oid)
        if found is None:
            raise GitError(f"git has lost the object {oid}", f"Run: git -C {self.root} fsck")
        return found[1]

    @cached_property
    def empty_tree(self) -> str:
        return self.git.run("hash-object", "-w", "-t", "tree", "--stdin", stdin=b"").text

    def head(self) -> str:
        return self.git.resolve("HEAD")

    def branch(self) -> str:
        """The full name of the current branch; empty when HEAD is detached."""
        text = os.fsdecode((self.git_dir / "HEAD").read_bytes()).strip()
        if text.endswith("/.invalid"):  # The reftable format keeps HEAD elsewhere.
            return self.git.run("symbolic-ref", "-q", "HEAD", check=False).text
        return text.removeprefix("ref: ") if text.startswith("ref: ") else ""

    def tree_of(self, commit: str) -> str:
        """`commit` is an object's id, never a name that could move."""
        if commit not in self._trees:
            if not (found := self.git.lookup(commit) if commit else None):
                return self.empty_tree
            self._trees[commit] = found[1].split(maxsplit=2)[1].decode()
        return self._trees[commit]

    def patch(self, old: str, new: str) -> str:
        options = ("-c", "core.bigFileThreshold=256k", "-c", "core.quotePath=false")
        shown = self.git.run(*options, "diff-tree", "-p", "-M", "--no-color", old, new, "--")
        return shown.data.decode(errors="replace")

    def copy_commit(self, commit: str, tree: str, parent: str) -> str:
        """A commit with the same message, of another tree."""
        found = self.git.lookup(commit)
        message = found[1].partition(b"\n\n")[2] if found else b""
        signed = self.is_enabled("commit.gpgSign")
        args = ("commit-tree", *(["-S"] if signed else []), "-p", parent, tree)
        return self.git.run(*args, stdin=message).text

    def unfinished_operations(self) -> set[str]:
        """Return the git commands, such as a merge, that were begun here and not finished."""
        found = {verb for ref, verb in _OPERATION_REFS.items() if self.git.resolve(ref)}
        # No command reports the rest, which are files whatever the format of the refs.
        if (self.git_dir / "MERGE_HEAD").exists():
            found.add("merge")
        if (self.git_dir / "rebase-apply/applying").exists():
            found.add("am")
        elif (self.git_dir / "rebase-apply").exists() or (self.git_dir / "rebase-merge").exists():
            found.add("rebase")
        # Between two commits of a longer cherry-pick or revert, only its list is left.
        steps = self.git_dir / "sequencer/todo"
        if steps.exists():
            found.add("revert" if steps.read_bytes().startswith(b"revert") else "cherry-pick")
        return found

    def wait_for_index(self) -> None:
        """Return once no other git command holds the index. Raises GitError for a stale lock."""
        lock = Path(f"{self.index}.lock")
        with suppress(FileNotFoundError):
            if lock.samefile(self.private / "incoming"):  # Treadle was killed while it held this.
                lock.unlink()
        wait_for_lock(lock)

    def move_head(self, ref: str, to: str, why: str) -> None:
        """Point HEAD at the branch `ref` and that at `to`. Files and index stay."""
        if ref and self.branch() != ref:
            self.git.run("symbolic-ref", "-m", why, "HEAD", ref)
        now = self.head()
        if not ref:
            self.git.run("update-ref", "-m", why, "--no-deref", "HEAD", to)
        elif now != to:
            self.git.run("update-ref", "-m", why, *((ref, to, now) if to else ("-d", ref, now)))

    def finished_tasks(self, source: str, tip: str) -> dict[str, str]:
        """The newest commit for each task key of `source` that is reachable from `tip`."""
        if not tip:
            return {}
        log = self.git.run(
            "log",
            "-z",
            "--no-show-signature",
            "--grep=Treadle-Task: ",
            "--format=%H%n%B",
            tip,
            "--",
        )
        found: dict[str, str] = {}
        for record in log.fields:
            for name, key in _TRAILERS.findall(record):
                if name.strip() == source:
                    found.setdefault(key.strip(), record.partition("\n")[0])
        return found

    def reachable(self, commits: Collection[str], tip: str) -> set[str]:
        """Those of `commits` that `tip` contains."""
        present = [commit for commit in commits if self.git.resolve(commit)]
        if not present or not tip:
            return set()
        asked = "".join(f"{name}\n" for name in (*present, f"^{tip}")).encode()
        return set(present) - set(self.git.run("rev-list", "--stdin", stdin=asked).text.split())

    def with_trailers(self, old: str, new: str, trailers: str) -> list[list[str]]:
        """Each commit after `old`, up to `new`, that has these lines; with its parents."""
        span = f"{old}..{new}" if old else new
        log = self.git.run("log", "-z", "--no-show-signature", "--format=%H %P%n%B", span, "--")
        return [record.partition("\n")[0].split() for record in log.fields if trailers in record]

    def subjects(self, old: str, new: str, most: int = 6) -> list[str]:
        """Of the newest commits on the first-parent line from `old` to `new`."""
        subjects: list[str] = []
        while new != old and len(subjects) < most and (found := self.git.lookup(new)):
            header, _, message = found[1].decode(errors="replace").partition("\n\n")
            subjects.append(message.partition("\n")[0])
            new = parent[1] if (parent := re.search(r"^parent (\w+)", header, re.M)) else old
        return subjects

    def was_committed_here(self, commit: str) -> bool:
        """In this working tree, as its own reflog tells; not fetched, merged or checked out."""
        log = self.git.run(
            "log", "-g", "-z", "-n50", "--format=%H%x00%gs%x00%s", "HEAD", "--", check=False
        ).fields
        rows = zip(log[::3], log[1::3], log[2::3], strict=True)
        return any(
            name == commit and action.endswith(f": {subject}") for name, action, subject in rows
        )

    def branch_made_since(self, ref: str, since: float) -> bool:
        log = self.git.run("log", "-g", "--date=unix", "--format=%gd %gs", ref, "--", check=False)
        first = re.search(r"@\{(\d+)\} branch: Created from .*\Z", log.text)
        return first is not None and int(first[1]) >= int(since)

    def contains(self, tip: str, commit: str) -> bool:
        return not self.git.run("merge-base", "--is-ancestor", commit, tip, check=False).code

    def base_of_new_commits(self, tip: str, start: str, since: float, *others: str) -> str:
        """The commit on which those made after `since`, and not in `start` or `others`, stand."""
        options = ("--first-parent", "--timestamp", "--parents")
        log = self.git.run("rev-list", *options, tip, "--not", start, *others)
        for made, commit, *parents in map(str.split, log.text.splitlines()):
            if int(made) < int(since) or (others and len(parents) > 1):
                return commit
            tip = parents[0] if parents else ""
        return tip

    def check_fit(self, *, commit: bool) -> None:
        """Refuse a repository in which a task could not be worked safely."""
        for verb in self.unfinished_operations():
            raise TreadleError(
                f"a git {verb} is in progress in {self.root}",
                f"Finish it, or run: git {verb} --abort",
            )
        if unmerged := self.git.run("ls-files", "-uz").fields:
            path = unmerged[0].partition("\t")[2]
            raise TreadleError(f"{path} has an unresolved conflict", "Resolve it and git add it.")
        if commit:
            self.wait_for_index()
        for who in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT") if commit else ():
            if self.git.run("var", who, check=False).code:
                raise TreadleError(
                    "git does not know who commits",
                    'Run: git config user.name "NAME" && git config user.email ADDRESS',
                )

    def switch(self, branch: str) -> None:
        """Go to `branch`, making it if need be. git refuses if uncommitted work would suffer."""
        if self.branch() != f"refs/heads/{branch}":
            self.git.run("check-ref-format", f"refs/heads/{branch}")
            exists = self.git.resolve(f"refs/heads/{branch}")
            self.git.run("switch", "-q", *(("--", branch) if exists else (f"--create={branch}",)))
