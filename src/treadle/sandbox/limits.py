"""This module warns of the things in a project that the built-in sandbox cannot cover."""

import os
import re
import sys
from collections.abc import Iterator

from treadle.core.policy import Policy
from treadle.core.text import count
from treadle.sandbox import ignored, programs
from treadle.sandbox.mounts import real
from treadle.sandbox.view import Views
from treadle.system.git import Git

_FILTER = re.compile(r"filter\.(?!lfs\.|git-crypt)(.+)\.(?:clean|smudge|process)")


def warnings(policy: Policy, views: Views) -> Iterator[str]:
    if not policy.isolate:
        yield from _about_the_users_tree(views)
    for name in _filters(views):
        yield (
            f'git runs the filter "{name}" outside the sandbox. If that uses a script or a package '
            "of the project, an agent can change what it runs."
        )
    writable = (views.root, *views.grants.writable(views.root))
    # If Treadle was killed, nothing has undone what a confined process put there.
    changeable = [path for path in writable if not (policy.isolate and path == views.root)]
    for program in programs.found_within((*changeable, *views.caches)):
        yield (
            f"Treadle runs {program} outside the sandbox, from a folder that a confined process "
            "can write to. If you did not put it there, remove it."
        )
    for glob in filter(os.path.isabs, policy.test_reports):
        if not any(map(real(glob).is_relative_to, writable)):
            yield (
                f"A confined gate cannot leave a test report at {glob}. "
                "Have it written in the project, or name its folder with --sandbox-write."
            )


def _about_the_users_tree(views: Views) -> Iterator[str]:
    if unprotected := views.ignored.of_user()[ignored.MOST_PROTECTED :]:
        yield (
            f"The sandbox protects at most {ignored.MOST_PROTECTED} ignored paths, so "
            f"{count(len(unprotected), 'more path')} can be changed, such as {unprotected[0]}. "
            "Ignore their folder as a whole, or use --isolate."
        )
    if real(sys.prefix).is_relative_to(views.root):
        yield (
            f"Treadle runs from {sys.prefix}, which a confined process can change. "
            "Install it outside the project, as pipx does, or use --isolate."
        )


def _filters(views: Views) -> set[str]:
    """Return the names of git's filters, except for those that run nothing of the project's."""
    if views.git is None:
        return set()
    return set(_FILTER.findall(Git(views.root).run("config", "--list", "--name-only").text))
