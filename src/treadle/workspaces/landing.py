"""Committing one task's change from a tree that also holds the user's work."""

import os
from collections.abc import Mapping

from treadle.core.events import Baseline
from treadle.core.text import some, tail
from treadle.ports import CommitResult
from treadle.system.git import REDIRECTIONS, Change, Entry, GitError
from treadle.system.process import Exit, ProcessSpec, supervise
from treadle.workspaces import task_state
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.hook_setup import COMMIT_HOOKS
from treadle.workspaces.merge import Conflict, refuse_clashes, replay, replay_all
from treadle.workspaces.snapshots import copy_index
from treadle.workspaces.task_state import CommitIntent

_COINCIDENCE = 32
"""Two files of up to so many bytes may be the same by chance."""


class CommitAttempt:
    """One try at one commit. `tree` is what the private index holds."""

    def __init__(self, checkout: Checkout, base: Baseline, tree: str) -> None:
        self._checkout = checkout
        self._snapshots = snapshots = checkout.snapshots
        self._repo = checkout.repo
        self._user_index = checkout.user_index
        self._base = base
        self._tree = tree
        self._head_tree = self._repo.tree_of(base.head)
        self._users = snapshots.diff(self._head_tree, base.tree)
        self._task = snapshots.diff(base.tree, tree)
        self._index = self._repo.private / "commit-index"

    def land(self, message: str, spec: ProcessSpec, *, last_try: bool) -> CommitResult:
        try:
            wanted = self._separate()
        except Conflict as conflict:
            return CommitResult("overlap", detail=conflict.path)
        if not wanted:
            return CommitResult("committed")
        try:
            self._repo.wait_for_index()
        except GitError as error:
            return CommitResult("refused", detail=str(error))
        copy_index(self._snapshots.index, self._index)
        if self._users:
            at_head = {path: change.old for path, change in self._users.items()}
            merged = {path: wanted[path].new for path in wanted.keys() & at_head.keys()}
            self._snapshots.write_entries(self._index, at_head | merged)

        hooks = [name for name in COMMIT_HOOKS if os.access(self._repo.hooks / name, os.X_OK)]
        blobs = {os.fsencode(path): new.oid if new else "" for path, (_, new) in wanted.items()}
        intent = CommitIntent(self._base, blobs)
        task_state.save(self._repo.private, intent)
        ended = self._run_commit(message, spec)
        made = self._repo.head()
        touched = self._snapshots.diff(self._tree, self._snapshots.take()) if hooks else {}
        reformatted = {} if last_try else {p: c for p, c in touched.items() if p in self._task}
        if made == self._base.head:
            task_state.discard(self._repo.private, CommitIntent)
            return self._refusal(ended, "pre-commit" in hooks, bool(reformatted))

        committed = self._snapshots.diff(self._head_tree, self._repo.tree_of(made))
        extra = [path for path, change in committed.items() if wanted.get(path) != change]
        leaked = self._checkout.leaked_paths(intent, committed) if extra else []
        dropped = sorted(wanted.keys() - committed.keys() - touched.keys())
        # A formatter that does not stage its edits would leave them behind as the user's.
        if leaked or dropped or reformatted.keys() - set(extra):
            self._undo_commit()
            if leaked:
                hooked = " (a commit hook added it)" if hooks else ""
                return CommitResult("overlap", detail=some(leaked) + hooked)
            if dropped:
                return CommitResult(
                    "rejected", detail=f"It took {some(dropped)} out of the commit."
                )
            return CommitResult("reformatted")
        try:
            ready = None if self._users else self._index
            self._user_index.follow(self._base.head, made, committed, ready)
        except GitError as error:
            # The index would show the commit in reverse, and the user's next one would revert it.
            self._undo_commit()
            return CommitResult("refused", detail=str(error))
        return CommitResult("committed", made)

    def _undo_commit(self) -> None:
        task_state.discard(self._repo.private, CommitIntent)
        self._repo.move_head(self._base.ref, self._base.head, "treadle: undo the commit")

    def _separate(self) -> dict[str, Change]:
        """The task's change as a change to HEAD. Raises Conflict if the user's would suffer."""
        refuse_clashes(self._task, self._users)
        self._refuse_copies()
        wanted = dict(self._task)
        for path in self._task.keys() & self._users.keys():
            users, task = self._users[path], self._task[path]
            alone = Change(users.old, replay(self._repo, path, task, users.old))
            # Put together again they must give the file, or the agent overwrote the user's lines.
            if replay(self._repo, path, alone, users.new) != task.new:
                raise Conflict(path)
            wanted[path] = alone
        staged: Mapping[str, Entry | None] = self._user_index.staged(self._base.head)
        replay_all(self._repo, wanted, staged)
        return {path: change for path, change in wanted.items() if change.old != change.new}

    def _refuse_copies(self) -> None:
        """Moving a folder takes the user's uncommitted files in it along."""
        private = {new.oid: path for path, (_, new) in self._users.items() if new}
        for path, (old, new) in self._task.items() if private else ():
            if new and not old and (origin := private.get(new.oid)):
                found = self._repo.git.lookup(new.oid)
                alike = os.path.basename(path) == os.path.basename(origin)
                if found and len(found[1]) > (0 if alike else _COINCIDENCE):
                    raise Conflict(origin)

    def _run_commit(self, message: str, spec: ProcessSpec) -> Exit:
        (self._repo.git_dir / "COMMIT_EDITMSG").unlink(missing_ok=True)
        # Housekeeping would run detached, and be ended with the rest of the commit's processes.
        options = ["maintenance.auto=false", "gc.auto=0", f"core.hooksPath={self._repo.hooks}"]
        options.append("diff.ignoreSubmodules=none")  # Or a submodule's update is no change.
        argv = [self._repo.git.program, "-C", str(self._repo.root)]
        argv += [word for option in options for word in ("-c", option)]
        argv += ["commit", "--quiet", "-uno", "--cleanup=whitespace", "--file=-"]
        env = dict.fromkeys(REDIRECTIONS) | {"GIT_INDEX_FILE": str(self._index)}
        return supervise(argv, spec, stdin=message.encode(), env=env)

    def _refusal(self, ended: Exit, has_pre_commit: bool, reformatted: bool) -> CommitResult:
        if ended.cut == "halted":
            return CommitResult("halted")
        detail = tail(ended.output) or f"git commit ended with {ended.cut or ended.code}"
        # git writes the message file only once the pre-commit hook has passed.
        if has_pre_commit and not (self._repo.git_dir / "COMMIT_EDITMSG").exists():
            return CommitResult("reformatted" if reformatted else "rejected", detail=detail)
        return CommitResult("refused", detail=detail)
