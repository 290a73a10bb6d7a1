"""Which repository is meant, decided as `gh` decides it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from treadle.core.errors import TreadleError
from treadle.system.git import Git
from treadle.system.output import whole_output
from treadle.system.process import ProcessSpec

_NAME = r"(\w[\w.-]*/(?!\.\.?(?:/|$))[\w.-]+?)(?:\.git)?/?"
_NAMED = re.compile(rf"(?:(?:https?://)?(\w[\w.-]*)/)?{_NAME}", re.A)
_URL = re.compile(rf"(?:[\w+]+://)?(?:[^@/]+@)?(\w[\w.-]*)(?::\d+/|:/?|/){_NAME}", re.A)
_PREFERRED = {"upstream": 0, "github": 1, "origin": 2}


class Repository(NamedTuple):
    host: str
    name: str
    """OWNER/REPO"""
    remote: str = ""


def find_repository(which: str, root: Path) -> Repository:
    git = Git(root)
    remotes = list(_remotes(git))
    if which := which or os.environ.get("GH_REPO", ""):
        if not (named := _NAMED.fullmatch(which)):
            raise TreadleError(
                f'"{which}" does not name a GitHub repository', "Write github:OWNER/REPO."
            )
        return _named(named[1], named[2], remotes)
    for each in remotes:
        # What `gh repo set-default` chose.
        chosen = git.run("config", f"remote.{each.remote}.gh-resolved", check=False).text
        if chosen:
            named = _NAMED.fullmatch(chosen)
            return _named(each.host, named[2], remotes) if named else each
    if not remotes:
        raise TreadleError(
            f"github: no git remote of {root} is on GitHub",
            "Write github:OWNER/REPO. For an enterprise host, run: gh auth login --hostname HOST",
        )
    return remotes[0]


def _named(host: str | None, name: str, remotes: list[Repository]) -> Repository:
    for each in remotes:
        if each.name.lower() == name.lower() and host in (None, each.host):
            return each
    return Repository(host or os.environ.get("GH_HOST") or "github.com", name)


def _remotes(git: Git) -> Iterator[Repository]:
    names = git.run("remote", check=False).text.split()
    for remote in sorted(names, key=lambda name: _PREFERRED.get(name, len(_PREFERRED))):
        # `insteadOf` can turn a shorthand into GitHub's address, or that into a mirror's.
        for ask in (("remote", "get-url", "--", remote), ("config", f"remote.{remote}.url")):
            url = _URL.fullmatch(git.run(*ask, check=False).text)
            if url and (host := _github_host(url[1].lower(), url[0], git.cwd)):
                yield Repository(host, url[2], remote)
                break


def _github_host(host: str, url: str, root: Path) -> str:
    """Only a host that gh knows: it would send its enterprise token to any other."""

    def said(*argv: str) -> str:
        done, output = whole_output(argv[0], argv, ProcessSpec(root, timeout=10))
        return "" if done.code else output.decode(errors="replace").strip()

    def known(name: str) -> str:
        name = re.sub(r"^(?:www|ssh)\.(?=github\.com$)", "", name)
        usual = name in ("github.com", os.environ.get("GH_HOST")) or name.endswith(".ghe.com")
        return name if usual or said("gh", "config", "get", "--host", name, "user") else ""

    if (found := known(host)) or url.startswith("http"):
        return found
    alias = re.search(r"^hostname (\S+)", said("ssh", "-G", host), re.M)
    return known(alias[1]) if alias and alias[1] != host else ""
