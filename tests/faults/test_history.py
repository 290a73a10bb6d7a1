"""Knowing what is done, when the history is cut short or the repository is another."""

import shutil

import pytest

from tests.support.project import Project


def shallow_clone(project, tmp_path):
    clone = Project(tmp_path / "clone")
    shutil.rmtree(clone.root / ".git")
    clone.git("clone", "-q", "--depth", "1", f"file://{project.root}", ".")
    return clone


@pytest.mark.parametrize("commit_on_top", [False, True])
def test_a_shallow_clone_that_hides_finished_tasks_is_refused(project, tmp_path, commit_on_top):
    project.backlog("Add a", "Add b", "Add c", "Add d")
    project.run("--max-tasks", "3")
    if commit_on_top:
        project.commit({"mine": ""}, "Mine")
    clone = shallow_clone(project, tmp_path)
    refused = clone.run()
    assert (refused.code, clone.calls()) == (2, [])
    assert "git fetch --unshallow" in refused.stderr
    assert "shallow" in clone.treadle("plan", "TODO.md", "--json").report["warnings"][0]
    assert clone.git("rev-list", "--count", "HEAD") == "1"
    clone.git("fetch", "-q", "--unshallow")
    assert (clone.run().code, clone.calls()) == (0, [("4", 1)])


@pytest.mark.parametrize("earlier", [(), ("--mark", "--max-tasks", "1")], ids=["new", "marked"])
def test_a_shallow_clone_whose_history_is_not_needed_works(project, tmp_path, earlier):
    project.backlog("Add a", "Add b")
    if earlier:
        project.run(*earlier)
    project.commit({"mine": ""}, "Mine")
    clone = shallow_clone(project, tmp_path)
    assert (clone.run().code, len(clone.calls())) == (0, 1 if earlier else 2)


@pytest.mark.parametrize(("args", "code"), [((), 2), (("--mark",), 0)])
def test_a_shallow_clone_with_no_remote_to_ask_needs_marks(project, tmp_path, args, code):
    project.backlog("Add a")
    project.commit({"mine": ""}, "Mine")
    clone = shallow_clone(project, tmp_path)
    clone.git("remote", "remove", "origin")
    assert clone.run(*args).code == code


def test_a_new_repository_at_the_same_path_starts_afresh(project):
    project.backlog("Add a")
    assert project.run("--no-commit").code == 0
    old = project.root.rename(project.root.with_name("old"))
    project.root.mkdir()
    project.git("init", "-q")
    project.backlog("Add a")
    assert project.treadle("plan", "TODO.md", "--json").report["order"] == ["1"]
    assert project.treadle("runs", "ls", "--json").report == []
    assert (project.run("--no-commit").code, len(project.calls())) == (0, 2)
    assert project.run("--no-commit", cwd=old).task("1")["earlier"]


def test_records_follow_a_repository_that_moves_but_not_a_copy(project):
    project.backlog("Add a", "Add b")
    first = project.run("--no-commit", "--max-tasks", "1").report["run_id"]
    copy = shutil.copytree(project.root, project.root.with_name("copy"))
    assert project.run("--no-commit", "--max-tasks", "1", cwd=copy).report["run_id"] != first
    project.root = project.root.rename(project.root.with_name("moved"))
    assert project.run("--no-commit").report["run_id"] == first
    assert [task for task, _ in project.calls()] == ["1", "1", "2"]


def test_records_follow_a_repository_that_leaves_a_link_at_its_old_path(project):
    project.backlog("Add a", "Add b")
    first = project.run("--no-commit", "--max-tasks", "1").report["run_id"]
    old = project.root
    project.root = old.rename(old.with_name("moved"))
    old.symlink_to(project.root)
    assert project.run("--no-commit").report["run_id"] == first
