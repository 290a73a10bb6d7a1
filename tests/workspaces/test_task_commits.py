"""These tests read from real histories which tasks are done, and which were reverted."""

from contextlib import closing

import pytest

from treadle.core.task_commits import TaskCommits
from treadle.workspaces.git import task_commits
from treadle.workspaces.git.repository import Repository

TRAILERS = "Treadle-Source: TODO.md\nTreadle-Task: a\n"


def head(project):
    return project.git("rev-parse", "HEAD")


def land(project, name, message="Add a", trailers=TRAILERS):
    project.commit({name: "text\n"}, f"{message}\n\n{trailers}")
    return head(project)


def revert(project, *args):
    project.git("revert", "--no-edit", *args)
    return head(project)


def read(project, recorded=None):
    repo = Repository.find(project.root)
    with closing(repo.git):
        return task_commits.read(repo, "TODO.md", head(project), recorded)


@pytest.fixture
def first(project):
    project.commit({"start": ""})
    return land(project, "a")


def test_a_revert_counts_until_it_is_reverted(project, first):
    undo = revert(project, first)
    assert read(project) == {"a": TaskCommits((first,), undo)}
    back = revert(project, undo)
    assert read(project) == {"a": TaskCommits((first,))}
    again = revert(project, back)
    assert read(project)["a"].reverted_by in (undo, again)


def test_a_task_is_still_done_without_its_correction(project, first):
    correction = land(project, "b")
    assert read(project) == {"a": TaskCommits((first, correction))}
    revert(project, correction)
    assert read(project) == {"a": TaskCommits((first,))}


def test_a_task_can_be_done_again_after_a_revert(project, first):
    revert(project, first)
    second = land(project, "a")
    assert read(project) == {"a": TaskCommits((second,))}


def test_a_revert_is_recognised_after_a_rebase(project, first):
    revert(project, first)
    project.git("rebase", "-q", "--force-rebase", "--exec", "git commit -q --amend -C @ -s", "@~2")
    assert first not in project.git("rev-list", "HEAD")
    assert read(project)["a"].reverted_by == head(project)


def test_the_revert_of_another_commit_with_the_same_subject_does_not_count(project, first):
    revert(project, land(project, "b", trailers=""))
    assert read(project) == {"a": TaskCommits((first,))}


def test_the_revert_of_a_merge_counts_for_the_tasks_in_it(project, first):
    project.git("switch", "-qc", "trunk", "HEAD^")
    project.git("merge", "-q", "--no-ff", "--no-edit", "main")
    undo = revert(project, "-m", "1", "HEAD")
    assert read(project) == {"a": TaskCommits((first,), undo)}


def test_an_agents_summary_cannot_pass_for_a_revert(project, first):
    trailers = f"This reverts commit {first}.\n\nTreadle-Source: TODO.md\nTreadle-Task: b\n"
    land(project, "b", trailers=trailers)
    assert read(project)["a"] == TaskCommits((first,))


def test_the_revert_of_a_commit_without_trailers_is_recognised(project):
    project.commit({"start": ""})
    commit = land(project, "a", trailers="")
    undo = revert(project, commit)
    assert read(project, {commit: "a"}) == {"a": TaskCommits((commit,), undo)}
