"""After an interruption: telling a task's half-done work from what the user did since."""

import os
from contextlib import suppress

from treadle.core.events import Baseline
from treadle.core.text import some
from treadle.ports import PathFilter
from treadle.system.git import Change, Entry
from treadle.workspaces import exposure, git_settings, leftovers, task_state, user_refs
from treadle.workspaces.checkout import Checkout
from treadle.workspaces.merge import Conflict, replay
from treadle.workspaces.repository import Repository
from treadle.workspaces.snapshots import signature
from treadle.workspaces.task_state import CommitIntent, Interruption, Memo, SharedSetup

OURS = "treadle-task"
"""GIT_REFLOG_ACTION of every child, so that the reflog tells their commits from the user's."""


def note_interruption(repo: Repository, run_id: str, at_ns: int) -> None:
    """Record the tree as the run leaves it. By `at_ns`, all of the run's children were gone."""
    shared = task_state.load(repo.private, SharedSetup)
    if shared and shared.left is None:
        settings = git_settings.read_again(shared.noted.settings)
        left = Interruption(shared.noted.base, "", signature(repo.index), at_ns, settings=settings)
        task_state.save(repo.private, SharedSetup(shared.noted, left))
    noted = task_state.load(repo.private, Memo)
    earlier = task_state.load(repo.private, Interruption)
    if noted is None or (earlier and earlier.base == noted.base):
        return
    base, index = noted.base, signature(repo.index)
    checkout = Checkout(repo)
    # Until then, the user's next commit would revert the task.
    if complete_commit(checkout, base, f"Treadle-Run: {run_id}\n"):
        return
    settings = git_settings.read_again(noted.settings)
    exposure.take_snapshot(checkout, noted)
    changes = checkout.snapshots.diff(base.tree, checkout.snapshots.tree)
    later = {path: c.old for path, c in changes.items() if _changed_ns(repo, path) > at_ns}
    tree = checkout.snapshots.amend(later)
    missing, refs = checkout.unversioned.missing(noted), user_refs.damaged(repo, noted.refs)
    task_state.save(repo.private, Interruption(base, tree, index, at_ns, missing, refs, settings))


def _changed_ns(repo: Repository, path: str) -> int:
    try:
        return os.lstat(repo.root / path).st_ctime_ns
    except OSError:
        return 0


def complete_commit(checkout: Checkout, base: Baseline, trailers: str) -> str:
    """Find the task's commit, if it was made, and do what was left to do after it."""
    repo, head = checkout.repo, checkout.repo.head()
    # The agent can work out the trailers, so they alone do not prove that the commit is ours.
    intent = task_state.load(repo.private, CommitIntent)
    if intent is None or intent.base != base or head in (base.head, ""):
        return ""
    for commit, *parents in repo.with_trailers(base.head, head, trailers):
        if "".join(parents) == base.head:
            committed = checkout.snapshots.diff(repo.tree_of(base.head), repo.tree_of(commit))
            if commit != head:
                since = checkout.snapshots.diff(repo.tree_of(commit), repo.tree_of(head))
                committed = {path: c for path, c in committed.items() if path not in since}
            elif checkout.leaked_paths(intent, committed):
                return ""
            checkout.user_index.follow(base.head, commit, committed)
            return commit
    return ""


def take_out(checkout: Checkout, base: Baseline, label: str, aside: PathFilter) -> list[str]:
    repo, snapshots = checkout.repo, checkout.snapshots
    left = task_state.load(repo.private, Interruption)
    if left and left.base != base:
        left = None
    noted, until_ns = checkout.start_of(base), left.at_ns if left else None
    leftovers.restore_folders(checkout, base, until_ns)
    checkout.unversioned.keep_later_changes(noted, left)
    notes = checkout.protector.restore(noted, left)
    checkout.unversioned.move_back(noted, until_ns)
    notes += exposure.undo(checkout, noted, until_ns)
    notes += checkout.unversioned.restore(noted, until_ns)
    exposure.take_snapshot(checkout, noted)
    notes += _undo_own_commits(checkout, base, label)
    checkout.unversioned.restore_refs(noted)
    now, _ = checkout.reduce_to_task_change(base, aside)
    theirs = snapshots.diff(repo.tree_of(base.head), repo.tree_of(repo.head()))
    changes, ours = (
        snapshots.diff(base.tree, now),
        snapshots.diff(base.tree, left.tree if left else now),
    )

    entries: dict[str, Entry | None] = {}
    for path in changes.keys() & ours.keys():
        before, current = changes[path]
        if path in theirs:
            # What the user has committed stays; only what lies on top of it is in question.
            before = theirs[path].new
        else:
            with suppress(Conflict):
                before = replay(repo, path, Change(ours[path].new, before), current)
        if before != current:
            entries[path] = before
    if entries:
        snapshots.shelve(label, repo.head(), snapshots.tree_with(now, entries), now)
        checkout.write(base, entries)
    leftovers.clear(checkout, base, until_ns)
    _unstage(checkout, base, left, list(ours))
    if shelves := snapshots.shelves(label):
        taken = f" ({some(sorted(entries))})" if entries else ""
        notes.append(
            f"the interrupted work{taken} left the tree and is saved on {some(shelves, 20)}."
        )
    return notes


def _undo_own_commits(checkout: Checkout, base: Baseline, label: str) -> list[str]:
    repo = checkout.repo
    if (repo.head(), repo.branch()) == (base.head, base.ref):
        return []
    reflog = repo.git.run("log", "-g", "-z", "-n200", "--format=%H %gs", "HEAD", "--", check=False)
    moves: list[bool] = []
    for record in reflog.fields:
        commit, _, action = record.partition(" ")
        if commit == base.head and (moves or not action.startswith(OURS)):
            break
        moves.append(action.startswith(OURS))
    if moves and all(moves):
        return checkout.restore_head(base, label)
    if any(moves):
        return [
            "the agent had committed unchecked work, and you have built on it since. Review it."
        ]
    return []


def _unstage(
    checkout: Checkout, base: Baseline, left: Interruption | None, paths: list[str]
) -> None:
    """Undo the agent's staging, but not the user's since."""
    index, head = checkout.user_index, checkout.repo.head()
    if signature(index.path) == signature(index.saved):
        return
    if head == base.head and left and left.index == signature(index.path):
        index.restore()
        return
    committed = checkout.snapshots.diff(checkout.repo.empty_tree, checkout.repo.tree_of(head))
    before = index.differences(index.saved, base.head) if head == base.head else {}
    at_head = {path: committed[path].new if path in committed else None for path in paths}
    index.set({p: before.get(p, at_head[p]) for p in index.staged(head).keys() & set(paths)})
