"""This module finds the tasks that were finished in the history that a shallow clone lacks.

A commit's trailers say which task it finished. Without the older commits, finished tasks would
be done again, so those commits are fetched into a scratch repository and read there.
"""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path

import msgspec

from treadle.core.model import digest
from treadle.system.files import write_atomically
from treadle.system.git import REPOSITORY_VARIABLES, Git
from treadle.system.process import ProcessSpec, supervise
from treadle.system.stop_flag import StopFlag
from treadle.workspaces.files import disk
from treadle.workspaces.git import task_commits
from treadle.workspaces.git.repository import Repository

TIMEOUT = 120.0


def boundary(repo: Repository, tip: str) -> list[str]:
    """Return the commits in the history of `tip` whose parents this clone lacks."""
    if not tip or repo.git.run("rev-parse", "--is-shallow-repository").text != "true":
        return []
    roots = repo.git.run("rev-list", "--max-parents=0", tip).text.split()
    return [root for root in roots if _names_a_parent(repo, root)]


def _names_a_parent(repo: Repository, commit: str) -> bool:
    """Read the raw commit, because git's history shows no parents where the clone was cut off."""
    header, _, _ = repo.read_blob(commit).partition(b"\n\n")
    return b"\nparent " in header


def finished_before(
    repo: Repository, commits: list[str], source: str, stop_flag: StopFlag
) -> Collection[str] | None:
    """Return the keys of the tasks finished up to `commits`, or None if no remote has them."""
    short_ids = "-".join(commit[:16] for commit in commits[:8])
    cache = repo.private / f"shallow-{digest(source)}-{short_ids}"
    if cache.exists():  # The history behind a commit never changes.
        return msgspec.json.decode(cache.read_bytes(), type=list[str])
    scratch = repo.private / "history"
    try:
        if not _fetch_history(repo, scratch, commits, stop_flag):
            return None
        with closing(Git(scratch)) as git:
            history = Repository(git, scratch, scratch, scratch / "config", scratch / "hooks")
            keys = {key for commit in commits for key in task_commits.read(history, source, commit)}
    finally:
        disk.remove_folder(scratch)
    write_atomically(cache, msgspec.json.encode(sorted(keys)))
    return keys


def _fetch_history(
    repo: Repository, scratch: Path, commits: list[str], stop_flag: StopFlag
) -> bool:
    """Fetch the history of `commits`, without any files, into a new repository at `scratch`.

    Return whether a remote had all of it. The user's repository stays shallow.
    """
    disk.remove_folder(scratch)
    object_format = repo.git.run("rev-parse", "--show-object-format").text
    repo.git.run(
        "init", "-q", "--bare", "--template=", f"--object-format={object_format}", str(scratch)
    )
    # The user's settings hold the remotes' addresses, and often the means to log in.
    settings = (f"include.path={repo.config}", "maintenance.auto=false", "gc.auto=0")
    git = [repo.git.program, f"--git-dir={scratch}"]
    git += [word for setting in settings for word in ("-c", setting)]
    options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--refmap=", "--filter=tree:0")
    env = dict.fromkeys(REPOSITORY_VARIABLES) | {"GIT_TERMINAL_PROMPT": "0"}
    for remote in repo.git.run("remote").text.splitlines():
        spec = ProcessSpec(repo.root, timeout=TIMEOUT, stop_flag=stop_flag)
        ended = supervise([*git, "fetch", *options, "--", remote, *commits], spec, env=env)
        # A remote that is shallow itself sends only part of the history.
        if not (ended.code or ended.end_reason or (scratch / "shallow").exists()):
            return Git(scratch).run("rev-list", "--quiet", *commits, check=False).code == 0
    return False
