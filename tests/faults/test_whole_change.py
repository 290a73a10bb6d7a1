"""The commit holds the whole change, or the task is not done."""

import shutil

import pytest

both_ways = pytest.mark.parametrize("how", [(), ("--isolate",)], ids=["in place", "isolated"])
ONCE = ("--attempts", "1")
# While git runs, the old spelling finds the file too, as it does where the disk ignores case.
CASE_BLIND_GIT = """#!/bin/sh
if [ -e button.js ] && [ ! -e Button.js ] && [ "$*" != "${{*%add -A*}}" ]; then
    ln button.js Button.js; {git} "$@"; code=$?; rm Button.js; exit $code
fi
exec {git} "$@"
"""


def with_submodule(project):
    project.git("config", "--global", "protocol.file.allow", "always")
    project.backlog("Change the library", "Add b")
    project.git("clone", "-q", ".", "../library")
    project.git("submodule", "add", "-q", str(project.root.parent / "library"), "lib")
    project.git("commit", "-qm", "Add the library")


@both_ways
@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_files_outside_a_sparse_checkout_are_committed(project, how, index):
    project.backlog("Add", **{"a/x": "x\n", "lib/old": "old\n", "lib/other": "other\n"})
    project.git("sparse-checkout", "set", "--cone", index, "a")
    project.agent("echo y >> a/x; mkdir -p lib; echo h > lib/h.sh; echo new > lib/old")
    assert project.run(*how).code == 0
    assert (project.files_in(), project.status()) == (["a/x", "lib/h.sh", "lib/old"], "")
    assert not project.exists("lib/other")


def test_a_failed_task_leaves_a_sparse_checkout_as_it_was(project):
    project.backlog("Fail", "Add b", **{"a/x": "x\n", "lib/old": "old\n"})
    project.git("sparse-checkout", "set", "a")
    project.agent("mkdir lib; echo new > lib/old; exit 1", task="1")
    assert project.run(*ONCE).outcomes == {"1": "failed", "2": "completed"}
    assert (project.exists("lib"), project.files_in(), project.status()) == (False, ["2.txt"], "")


@both_ways
def test_narrowing_the_checkout_deletes_nothing(project, how):
    project.backlog("Add", **{"a/x": "x\n", "b/y": "y\n"})
    project.agent("work; git sparse-checkout set a")
    assert project.run(*how).code == 0
    assert (project.files_in(), project.read("b/y"), project.status()) == (["1.txt"], "y\n", "")


@both_ways
@pytest.mark.parametrize("disk_ignores_case", [True, False])
def test_a_rename_that_changes_only_the_case_is_committed(project, how, disk_ignores_case):
    project.backlog("Rename", **{"Button.js": "button\n"})
    project.git("config", "core.ignoreCase", "true")
    if disk_ignores_case:
        (project.bin / "git").unlink()
        project.program("git", CASE_BLIND_GIT.format(git=shutil.which("git")))
    project.agent("work; mv Button.js button.js")
    assert project.run(*how).code == 0
    assert project.git("ls-tree", "--name-only", "HEAD").split() == [
        "1.txt",
        "TODO.md",
        "button.js",
    ]
    assert (project.exists("Button.js"), project.read("button.js")) == (False, "button\n")


@both_ways
def test_a_file_that_the_task_stops_tracking_leaves_the_commit(project, how):
    project.backlog("Stop tracking", **{"local.cfg": "x\n"})
    project.agent("git rm -q --cached local.cfg; echo local.cfg > .gitignore")
    assert project.run("--gate", "true", *how).code == 0
    assert (project.git("ls-files").split(), project.status()) == ([".gitignore", "TODO.md"], "")
    assert project.read("local.cfg") == "x\n"


def test_the_users_version_of_a_file_that_a_landing_stops_tracking_stays(project):
    project.backlog("Stop tracking", **{"local.cfg": "x\n"})
    project.write("local.cfg", "mine\n")
    project.agent("git rm -q --cached local.cfg; echo local.cfg > .gitignore")
    assert project.run("--isolate").code == 0
    assert (project.read("local.cfg"), project.status()) == ("mine\n", "")


def test_a_mode_that_only_the_index_can_hold_is_committed(project):
    project.backlog("Make it executable", tool="x\n")
    project.git("config", "core.fileMode", "false")
    project.agent("work; git update-index --chmod=+x tool")
    assert project.run().code == 0
    assert project.git("ls-tree", "HEAD", "tool").startswith("100755")


def test_a_new_file_in_a_committed_node_modules_folder_is_committed(project):
    project.backlog("Add", **{"fixtures/node_modules/a/index.js": ""})
    project.agent("mkdir node_modules; touch node_modules/.x fixtures/node_modules/a/new.js")
    assert (project.run().code, project.files_in()) == (0, ["fixtures/node_modules/a/new.js"])


def test_a_file_that_git_refuses_fails_the_task_and_leaves_the_tree(project):
    project.backlog("Add", "Add b")
    project.agent("work; mkdir git~1; echo kept > git~1/x", task="1")
    done = project.run(*ONCE)
    assert (done.outcomes, project.status()) == ({"1": "failed", "2": "completed"}, "")
    assert ("git~1" in done.task("1")["reason"], project.saved("git~1/x")) == (True, ["kept\n"])


def test_a_commit_in_a_worktrees_submodule_is_rejected_and_saved(project):
    with_submodule(project)
    commit = "cd lib; echo work > new; git add new; git commit -qm Inside"
    project.agent(f"work; git submodule -q update --init; {commit}", task="1")
    done = project.run("--isolate", *ONCE)
    assert (done.outcomes, project.files_in()) == ({"1": "failed", "2": "completed"}, ["2.txt"])
    assert "submodule lib" in done.task("1")["reason"]
    (saved,) = project.root.glob(".git/treadle/saved/*/lib")
    assert str(saved.parent) in done.gaps
    assert project.git("-C", saved, "log", "-1", "--format=%s") == "Inside"


@pytest.mark.parametrize("setup", ["true", "git submodule -q update --init"])
def test_a_submodule_moved_to_a_published_commit_lands_and_stays_so(project, setup):
    with_submodule(project)
    project.git("-C", "../library", "commit", "-q", "--allow-empty", "-m", "Newer")
    project.agent("meet 2; git submodule -q update --init --remote", task="1")
    project.agent(
        "meet 1; until git log main | grep -q 'Change the'; do sleep 0.05; done; work", task="2"
    )
    assert project.run("--workers", "2", "--setup", setup, *ONCE).code == 0
    assert project.git("rev-parse", "HEAD:lib") == project.git("-C", "../library", "rev-parse", "@")
    assert project.files_in() == ["2.txt"]


@pytest.mark.parametrize("kind", ["submodule", "untracked"])
def test_an_edit_in_a_nested_repository_that_already_had_edits_is_not_done(project, kind):
    if kind == "submodule":
        with_submodule(project)
    else:
        project.backlog("Change the library")
        project.git("clone", "-q", ".", "lib")
    project.write("lib/mine", "mine\n")
    project.agent("work; echo more >> lib/TODO.md", task="1")
    done = project.run(*ONCE)
    assert (done.outcomes["1"], "lib were changed, and Treadle did not undo" in done.gaps) == (
        "failed",
        True,
    )


def test_the_users_work_in_a_submodule_is_put_back_or_saved(project):
    with_submodule(project)
    project.write(".git/modules/lib/info/exclude", ".env\n")
    for name in ("TODO.md", "untracked", ".env"):
        project.write(f"lib/{name}", "mine\n")
    project.agent("work; git submodule -q update --force; git -C lib clean -fdxq", task="1")
    done = project.run(*ONCE)
    assert (project.read("lib/untracked"), project.read("lib/.env")) == ("mine\n", "mine\n")
    assert project.saved("lib/TODO.md") == ["mine\n"]
    assert "overwritten: lib/TODO.md" in done.gaps


def test_an_ignored_file_in_a_submodule_that_the_task_removes_is_saved(project):
    with_submodule(project)
    project.write(".git/modules/lib/info/exclude", ".env\n")
    project.write("lib/.env", "mine\n")
    project.agent("git rm -qf lib", task="1")
    assert (project.run(*ONCE).code, project.saved("lib/.env")) == (0, ["mine\n"])
    assert (project.exists("lib"), project.status()) == (False, "")


def test_an_edit_to_a_submodules_tracked_library_is_not_done(project):
    project.commit({"libf.a": "old\n"})
    with_submodule(project)
    project.agent("work; date > lib/libf.a", task="1")
    assert project.run(*ONCE).outcomes["1"] == "failed"


def test_a_submodule_that_a_failed_task_has_moved_works_again(project):
    with_submodule(project)
    project.agent("mkdir vendor; git mv lib vendor/lib; exit 1", task="1")
    assert project.run(*ONCE).outcomes == {"1": "failed", "2": "completed"}
    assert (project.status(), project.git("-C", "lib", "status", "--short")) == ("", "")
    assert project.exists("lib/TODO.md")


def test_a_library_that_is_built_in_a_submodule_is_no_edit(project):
    with_submodule(project)
    project.agent("work; date > lib/libf.a")
    assert project.run(*ONCE).code == 0


def test_ignored_files_written_in_a_worktree_reach_the_users_tree(project):
    project.backlog("Add", **{".gitignore": "lib/\n"})
    project.write("lib/mine.py", "mine\n")
    project.agent("work; mkdir lib; echo core > lib/core.py; echo theirs > lib/mine.py")
    done = project.run("--isolate")
    assert (project.read("lib/core.py"), project.read("lib/mine.py")) == ("core\n", "mine\n")
    assert (project.saved("lib/mine.py"), "the commit lacks them" in done.gaps) == (
        ["theirs\n"],
        True,
    )


@pytest.mark.parametrize("ending", ["exit 1", "kill -9 $PPID"])
def test_ignored_files_and_repositories_outlast_the_worktree_of_an_unfinished_task(project, ending):
    project.backlog("Add", **{".gitignore": "lib/\n"})
    project.agent(f"mkdir lib; echo core > lib/core.py; git init -q new; echo x > new/x; {ending}")
    done = project.run("--isolate", *ONCE)
    if done.code == -9:
        project.agent("work")
        done = project.run("--isolate", *ONCE)
    assert (project.saved("lib/core.py"), project.saved("new/x")) == (["core\n"], ["x\n"])
    assert ".git/treadle/saved/" in done.gaps


def test_the_files_of_a_worktree_that_the_agent_has_damaged_are_saved(project):
    project.backlog("Add")
    project.agent("work; rm .git")
    done = project.run("--isolate")
    assert (done.code, project.saved("worktree/1.txt")) == (3, ["1\n"])


def test_a_new_source_file_in_a_folder_that_was_already_ignored_is_a_gap(project):
    project.backlog("Add a")
    project.write(".git/info/exclude", "lib/\n")
    project.write("lib/old.py", "")
    project.agent("work; touch lib/core.py")
    assert "the task created lib/core.py, which git ignores" in project.run().gaps


@both_ways
@pytest.mark.parametrize("name", ["node_modules", "web/packages"])
def test_a_link_in_the_place_of_an_ignored_folder_stays_out_and_the_task_lands(project, how, name):
    project.backlog("Add", **{".gitignore": "node_modules/\n", "web/.gitignore": "/packages/\n"})
    target = project.root / name if how else project.stage / "shared"
    project.write(target / "package.js", "")
    project.agent(f"work; ln -s {target} {name}; ln -s web meant")
    assert (project.run(*how, *ONCE).code, project.files_in()) == (0, ["1.txt", "meant"])
    assert project.exists(f"{name}/package.js")


@pytest.mark.parametrize("home", ["home", "my home"])
def test_worktrees_have_no_space_in_their_path(project, home):
    project.backlog("Add a")
    project.write(project.stage / home / ".gitconfig", project.read(project.home / ".gitconfig"))
    state = project.stage / home / "Library/Application Support/treadle"
    env = {"HOME": str(state.parents[2]), "TREADLE_HOME": str(state), "TMPDIR": str(project.stage)}
    done = project.run("--isolate", "--gate", "cd $PWD && test -e $PWD/TODO.md", env=env)
    assert (done.code, project.git("worktree", "list").count("\n")) == (0, 0)
    assert not list(project.stage.rglob("*.task"))
