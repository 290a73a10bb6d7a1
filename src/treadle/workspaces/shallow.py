"""Finding out which tasks were finished in the history that a shallow clone lacks."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path

import msgspec

from treadle.core.model import digest
from treadle.system.files import write_atomically
from treadle.system.git import REDIRECTIONS, Git
from treadle.system.process import ProcessSpec, supervise
from treadle.system.stop_flag import StopFlag
from treadle.workspaces import disk
from treadle.workspaces.repository import Repository

TIMEOUT = 120.0


def boundary(repo: Repository, tip: str) -> list[str]:
    """Return the commits in the history of `tip` whose parents this clone lacks."""
    if not tip or repo.git.run("rev-parse", "--is-shallow-repository").text != "true":
        return []
    roots = repo.git.run("rev-list", "--max-parents=0", tip).text.split()
    return [root for root in roots if b"\nparent " in repo.read_blob(root).partition(b"\n\n")[0]]


def finished_before(
    repo: Repository, commits: list[str], source: str, stop_flag: StopFlag
) -> Collection[str] | None:
    """Return the keys of the tasks finished up to `commits`, or None if no remote can tell."""
    answer = repo.private / f"shallow-{digest(source)}-{'-'.join(c[:16] for c in commits[:8])}"
    if answer.exists():  # The history behind a commit never changes.
        return msgspec.json.decode(answer.read_bytes(), type=list[str])
    scratch = repo.private / "history"
    try:
        if not _fetch_commits(repo, scratch, commits, stop_flag):
            return None
        with closing(Git(scratch)) as git:
            history = Repository(git, scratch, scratch, scratch / "config", scratch / "hooks")
            keys = {key for commit in commits for key in history.finished_tasks(source, commit)}
    finally:
        disk.remove_folder(scratch)
    write_atomically(answer, msgspec.json.encode(sorted(keys)))
    return keys


def _fetch_commits(
    repo: Repository, scratch: Path, commits: list[str], stop_flag: StopFlag
) -> bool:
    """Fetch their history, without any files, into a new repository. The user's stays shallow."""
    disk.remove_folder(scratch)
    object_format = repo.git.run("rev-parse", "--show-object-format").text
    repo.git.run(
        "init", "-q", "--bare", "--template=", f"--object-format={object_format}", str(scratch)
    )
    # The user's settings hold the remotes' addresses, and often the means to log in.
    settings = (f"include.path={repo.config}", "maintenance.auto=false", "gc.auto=0")
    git = [repo.git.program, f"--git-dir={scratch}", *(w for s in settings for w in ("-c", s))]
    options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--refmap=", "--filter=tree:0")
    env = dict.fromkeys(REDIRECTIONS) | {"GIT_TERMINAL_PROMPT": "0"}
    for remote in repo.git.run("remote").text.splitlines():
        argv = [*git, "fetch", *options, "--", remote, *commits]
        ended = supervise(
            argv, ProcessSpec(repo.root, timeout=TIMEOUT, stop_flag=stop_flag), env=env
        )
        # A remote that is shallow itself sends only part of the history.
        if not (ended.code or ended.cut or (scratch / "shallow").exists()):
            return not Git(scratch).run("rev-list", "--quiet", *commits, check=False).code
    return False
