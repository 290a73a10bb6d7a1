"""The remembered subjects are always those that `git log` would print."""

from contextlib import closing

import pytest

from treadle.workspaces.git.recent_subjects import RecentSubjects
from treadle.workspaces.git.repository import Repository


def commit(message, *settings):
    return (*settings, "commit", "--allow-empty", "--cleanup=verbatim", "-m", message)


MOVES = {
    "one commit": [commit("One\n\nIts body.")],
    "many commits": [commit(f"Number {n}") for n in range(9)],
    "a wrapped subject": [commit("\n \nA long \r\n  subject, café\n \nIts body.")],
    "another encoding": [commit("Café", "-c", "i18n.commitEncoding=latin1")],
    "an amend": [(*commit("Amended"), "--amend")],
    "a reset": [("reset", "HEAD^")],
    "no commit yet": [("checkout", "--orphan", "empty")],
    "a merge": [
        ("checkout", "-b", "side"),
        commit("On the side"),
        ("checkout", "-"),
        ("merge", "--no-ff", "-m", "Merge", "side"),
        commit("After the merge"),
    ],
}


@pytest.mark.parametrize("move", MOVES)
def test_the_subjects_follow_head(project, move):
    project.git(*commit("First"))
    project.git(*commit("Second"))
    repo = Repository.find(project.root)
    with closing(repo.git):
        subjects = RecentSubjects(repo)
        assert subjects.read()[:2] == ["Second", "First"]
        for command in MOVES[move]:
            project.git(*command)
        options = ("-z", "--encoding=UTF-8", "--format=%s", "--no-merges", "-8")
        expected = repo.git.run("log", *options, check=False).fields
        assert subjects.read() == subjects.read() == expected
