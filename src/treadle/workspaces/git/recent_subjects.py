"""This module reads the subjects of the latest commits, which show an agent the project's style.

Most tasks begin a commit or two after the last one. Reading only those commits needs no new
process, which `git log` does.
"""

import os
import re

from treadle.system.git import Git
from treadle.workspaces.git.repository import Repository

MOST_SUBJECTS = 8


class RecentSubjects:
    """This remembers the subjects as of the commit at which it was last asked."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._head = ""
        self._subjects: list[str] = []

    def read(self) -> list[str]:
        """Return the subjects up to HEAD, newest first. Merges are left out."""
        head = self._repo.head()
        added = self._added_up_to(head) if self._head and head else None
        subjects = (
            subjects_from_log(self._repo.git, head) if added is None else added + self._subjects
        )
        self._head, self._subjects = head, subjects[:MOST_SUBJECTS]
        return self._subjects

    def _added_up_to(self, commit: str) -> list[str] | None:
        """Return the new subjects, or None if git must put them in order or decode them."""
        subjects: list[str] = []
        while commit != self._head and len(subjects) < MOST_SUBJECTS:
            header, _, message = self._repo.read_commit(commit).partition(b"\n\n")
            parents = re.findall(rb"\nparent (\w+)", header)
            if len(parents) != 1 or b"\nencoding " in header:
                return None
            subjects.append(_subject_of(message))
            commit = parents[0].decode()
        return subjects


def subjects_from_log(git: Git, head: str = "HEAD") -> list[str]:
    """Ask git for the subjects up to `head`. There are none outside a repository."""
    options = ("-z", "--no-show-signature", "--encoding=UTF-8", "--format=%s", "--no-merges")
    args = ("log", *options, f"--max-count={MOST_SUBJECTS}", head, "--")
    return git.run(*args, check=False).fields if head else []


def _subject_of(message: bytes) -> str:
    """Return the message's first paragraph on one line, as git does."""
    text = b"\n".join(line.rstrip() for line in message.split(b"\n"))
    return os.fsdecode(text.strip(b"\n").partition(b"\n\n")[0].replace(b"\n", b" "))
