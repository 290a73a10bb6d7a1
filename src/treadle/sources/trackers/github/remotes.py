"""This module decides which GitHub repository is meant, in the same way as `gh` does."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.system.git import Git
from treadle.system.output import capture_output
from treadle.system.process import ProcessSpec

_OWNER_AND_REPO = r"(\w[\w.-]*/(?!\.\.?(?:/|$))[\w.-]+?)(?:\.git)?/?"
# In both patterns, group 1 is the host and group 2 is OWNER/REPO.
_REPOSITORY_NAME = re.compile(rf"(?:(?:https?://)?(\w[\w.-]*)/)?{_OWNER_AND_REPO}", re.A)
_REMOTE_URL = re.compile(
    rf"(?:[\w+]+://)?(?:[^@/]+@)?(\w[\w.-]*)(?::\d+/|:/?|/){_OWNER_AND_REPO}", re.A
)
_REMOTE_PRECEDENCE = {"upstream": 0, "github": 1, "origin": 2}


class Repository(NamedTuple):
    host: str
    name: str
    """The name has the form OWNER/REPO."""
    remote: str = ""
    """This is the git remote that points to the repository, if there is one."""


def find_repository(name: str, root: Path) -> Repository:
    """Return the repository `name`. If that is empty, choose one as `gh` would in `root`."""
    git = Git(root)
    remotes = list(_github_remotes(git))
    name = name or os.environ.get("GH_REPO", "")
    if name:
        match = _REPOSITORY_NAME.fullmatch(name)
        if not match:
            raise TreadleError(
                f'"{name}" does not name a GitHub repository', "Write github:OWNER/REPO."
            )
        return _with_remote(match[1], match[2], remotes)
    for repository in remotes:
        # `gh repo set-default` stores its choice here, as "base" or as another repository's name.
        default = git.run("config", f"remote.{repository.remote}.gh-resolved", check=False).text
        if match := _REPOSITORY_NAME.fullmatch(default):
            return _with_remote(repository.host, match[2], remotes)
        if default:
            return repository
    if not remotes:
        raise TreadleError(
            f"github: no git remote of {root} is on GitHub",
            "Write github:OWNER/REPO. For an enterprise host, run: gh auth login --hostname HOST",
        )
    return remotes[0]


def is_remote(name: str, root: Path) -> bool:
    """Tell whether a git remote of `root` points to the GitHub repository OWNER/REPO."""
    return any(each.name.lower() == name.lower() for each in _github_remotes(Git(root)))


def _with_remote(host: str | None, name: str, remotes: list[Repository]) -> Repository:
    """Return the repository with this name, from among `remotes` if it is one of them."""
    for repository in remotes:
        if repository.name.lower() == name.lower() and host in (None, repository.host):
            return repository
    return Repository(host or os.environ.get("GH_HOST") or "github.com", name)


def _github_remotes(git: Git) -> Iterator[Repository]:
    """Yield the repositories of the remotes that are on GitHub, in the order that `gh` prefers."""
    remotes = git.run("remote", check=False).text.split()
    remotes.sort(key=lambda remote: _REMOTE_PRECEDENCE.get(remote, len(_REMOTE_PRECEDENCE)))
    for remote in remotes:
        # `insteadOf` can turn a shorthand into GitHub's address, or that into a mirror's.
        # So the URL is tried both after and before git has rewritten it.
        for query in (("remote", "get-url", "--", remote), ("config", f"remote.{remote}.url")):
            url = _REMOTE_URL.fullmatch(git.run(*query, check=False).text)
            if not url:
                continue
            if host := _github_host(url[1].lower(), url[0], git.cwd):
                yield Repository(host, url[2], remote)
                break


def _github_host(host: str, url: str, root: Path) -> str:
    """Return the GitHub host that `host` is, or is an SSH alias for, or else the empty string."""
    known_host = host_if_known(host, root)
    if known_host or url.startswith("http"):
        return known_host
    real_name = re.search(r"^hostname (\S+)", _output_of(["ssh", "-G", host], root), re.M)
    if real_name and real_name[1] != host:
        return host_if_known(real_name[1], root)
    return ""


def host_if_known(host: str, root: Path) -> str:
    """Return the host only if `gh` knows it. `gh` would send its enterprise token to any other."""
    host = re.sub(r"^(?:www|ssh)\.(?=github\.com$)", "", host)
    if host in ("github.com", os.environ.get("GH_HOST")) or host.endswith(".ghe.com"):
        return host
    login = _output_of(["gh", "config", "get", "--host", host, "user"], root)
    return host if login else ""


def _output_of(argv: list[str], root: Path) -> str:
    """Return what a command prints, or the empty string if it fails."""
    result, output = capture_output(argv[0], argv, ProcessSpec(root, timeout=10))
    return "" if result.code else output.decode(errors="replace").strip()
