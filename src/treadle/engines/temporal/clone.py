"""This module gives a worker a clone of the repository on which a run's commits land."""

import os
import shutil
from pathlib import Path

from treadle.core.model import digest
from treadle.core.policy import Policy
from treadle.engines.temporal.worker_dir import WorkerDirectory
from treadle.store.project import Project
from treadle.system.git import Git
from treadle.system.secrets import without_credentials
from treadle.workspaces.git.repository import Repository


def clone_for(project: Project, worker_dir: WorkerDirectory, policy: Policy) -> Repository:
    """Return the repository that the worker was started in if it fits, or else its own clone."""
    if project.in_git:
        repo = Repository.find(project.root)
        if own_address(repo, policy.remote):
            return repo
    path = worker_dir.path / "clones" / digest(policy.remote)
    if not path.exists():
        _clone(policy.remote, path)
    repo = Repository.find(path)
    for key, value in zip(("user.name", "user.email"), policy.author, strict=True):
        if value and repo.git.run("config", "--global", key, check=False).code:
            repo.git.run("config", "--", key, value)
    return repo


def own_address(repo: Repository, remote: str) -> str:
    """Return the repository's own address for the run's remote, which may include a login."""
    settings = repo.git.run("config", "-z", "--get-regexp", r"^remote\..*\.url$", check=False)
    for setting in settings.fields:
        url = setting.partition("\n")[2]
        if remote in (url, without_credentials(url)):
            return url
        if remote == os.path.realpath(repo.root / url):
            return remote
    return ""


def _clone(remote: str, path: Path) -> None:
    unfinished = path.with_suffix(".new")
    unfinished.parent.mkdir(exist_ok=True)
    shutil.rmtree(unfinished, ignore_errors=True)
    Git(path.parent).run("clone", "--quiet", "--no-checkout", "--", remote, str(unfinished))
    unfinished.rename(path)
