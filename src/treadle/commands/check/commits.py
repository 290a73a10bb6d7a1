"""This module finds the commits that `treadle check` is to look at."""

from dataclasses import dataclass

from treadle.core.errors import TreadleError
from treadle.core.text import tail
from treadle.workspaces.git.repository import Repository

_EXAMPLE = "For example: treadle check main..HEAD"


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    message: str


def in_range(repo: Repository, revisions: str | None) -> list[Commit]:
    """Return the commits, oldest first. A single revision stands for that commit alone."""
    if revisions is None:
        if repo.git.run("rev-parse", "--verify", "-q", "@{upstream}", check=False).code:
            raise TreadleError(
                "the current branch has no upstream branch to be compared with",
                f"Name the commits. {_EXAMPLE}",
            )
        revisions = "@{upstream}..HEAD"
    # git ignores --no-walk for a range.
    options = ("--no-walk", "--topo-order", "--reverse", "--end-of-options")
    listing = repo.git.run("rev-list", *options, revisions, "--", check=False)
    if listing.code:
        raise TreadleError(
            f'"{revisions}" is not a commit or a range of commits: {tail(listing.error, 1)}',
            f"{_EXAMPLE}. A shallow clone must first fetch both ends.",
        )
    return [_read(repo, commit) for commit in listing.text.split()]


def _read(repo: Repository, commit: str) -> Commit:
    # The object names its parents even in a shallow clone, where git's log hides them.
    header, _, message = repo.read_blob(commit).decode(errors="replace").partition("\n\n")
    parents = tuple(line.split()[1] for line in header.split("\n") if line.startswith("parent "))
    if not all(map(repo.git.resolve, parents)):
        raise TreadleError(
            f"this shallow clone lacks the parent of {commit[:10]}, so its change is not known",
            "Run: git fetch --unshallow",
        )
    return Commit(commit, parents, message.strip())
