"""Offering one commit on a branch of its own, without anything else that is only local."""

from treadle.core.errors import TreadleError
from treadle.ports import BranchPush
from treadle.system.process import ProcessSpec
from treadle.workspaces.merge import Conflict, replay_all
from treadle.workspaces.remote import Remote
from treadle.workspaces.snapshots import Snapshots


def publish(snapshots: Snapshots, offer: BranchPush, spec: ProcessSpec) -> tuple[str, str]:
    repo, git, branch = snapshots.repo, snapshots.git, offer.branch
    # What the branch is built on must be read from where it will be pushed.
    remote = Remote(repo, git.run("remote", "get-url", "--push", "--", offer.remote).text, spec)
    default, tips = remote.branches()
    if branch in (offer.base, default):
        raise TreadleError(f"{branch} is the default branch, which Treadle never pushes")
    onto = next((name for name in offer.parents if name in tips), offer.base or default)
    if onto not in tips:
        raise TreadleError(f'{offer.remote} has no branch "{onto}"', "Set backlog.base.")
    remote.fetch(tips[onto], f"refs/heads/{onto}")
    parent, own = git.resolve(f"{offer.commit}^"), offer.commit
    before, tip = repo.tree_of(parent), repo.tree_of(tips[onto])
    changes = snapshots.diff(before, repo.tree_of(own))
    if parent != tips[onto] or changes.keys() - set(offer.paths):
        moved = {path: change.new for path, change in snapshots.diff(before, tip).items()}
        try:
            entries = replay_all(repo, {p: changes[p] for p in offer.paths if p in changes}, moved)
        except Conflict as conflict:
            raise TreadleError(
                f"its change to {conflict.path} builds on commits that {offer.remote}/{onto} lacks"
            ) from None
        own = repo.copy_commit(own, snapshots.tree_with(tip, entries), tips[onto])
    if branch in tips:  # Pushed before an interruption, if it is the same change.
        remote.fetch(tips[branch], f"refs/heads/{branch}")
        own = tips[branch] if repo.tree_of(tips[branch]) == repo.tree_of(own) else own
    remote.push(f"{own}:refs/heads/{branch}")
    git.run("update-ref", f"refs/heads/{branch}", own, "", check=False)
    return onto, own
