"""A task's changes to ignored files and to installed dependencies are found, and nothing else."""

import json
import os
import time

import pytest

from tests.workspaces import packages
from tests.workspaces.packages import NPM, SITE_PACKAGES, pip
from treadle.workspaces.dependencies import index
from treadle.workspaces.in_place.recovery import record_interruption

IGNORED = "data/\nbuild/\ndist/\ntarget/\n.env\n*.log\n*.egg-info/\n.venv/\nvendor/\ncoverage/\n"
LIBRARY = "node_modules/textlib/index.js"
SITE = f".venv/{SITE_PACKAGES}"


def tick():
    """Let the file system's clock advance, as it does while a process starts."""
    time.sleep(0.02)


@pytest.fixture
def task(project, tree):
    manifest = '{"dependencies": {"textlib": "1"}}'
    project.commit({".gitignore": IGNORED, "package.json": manifest, "Cargo.toml": ""})
    for name in (".env", "data/old.json", "dist/old.js", LIBRARY, "vendor/lib/code.go"):
        project.write(name, "before")
    project.write("node_modules/textlib/large.js", "x" * 2_000_000)
    project.write("node_modules/other/index.js", "before")
    tick()
    tree.begin()
    return tree


def test_what_tests_leave_behind_does_not_count(project, task):
    for name in (
        *("__pycache__/a.pyc", "run.log", "data/run.log", "target/debug/app", ".coverage"),
        *("app.egg-info/PKG-INFO", "coverage/index.html", "node_modules/.cache/a", "dist/a.js"),
        *("node_modules/.vite/results.json", "node_modules/textlib/node_modules/.cache/a"),
        "src/a.ts",
    ):
        project.write(name, "new")
    task.sh(f"touch .env {LIBRARY}")
    assert task.changes() == ([], [])


def test_ignored_files_that_were_made_or_edited(project, task):
    written = [".env", "build/helper.py", "data/rates.json", "dist/old.js"]
    for name in written:
        project.write(name, "after")
    assert task.changes() == task.changes() == (written, [])


def test_a_file_among_the_tests_counts_whatever_its_suffix_unless_it_is_a_cache(project, task):
    fixtures = ["data/fixtures/junit.xml", "data/testdata/a.tmp", "tests/sample.log"]
    caches = ["tests/__pycache__/a.pyc", "tests/.coverage", "tests/.pytest_cache/a.log"]
    for name in (*fixtures, *caches):
        project.write(name, "new")
    assert task.changes() == (fixtures, [])
    assert "tests/sample.log" in task.workspace.inspector.ignored_new_files(task.base)


def test_a_file_that_is_no_longer_tracked(project, task):
    task.sh("git rm -q --cached Cargo.toml; echo Cargo.toml >> .gitignore")
    assert task.changes() == (["Cargo.toml"], [])


def test_a_deleted_file_counts_unless_treadle_has_put_it_back(project, task):
    project.write("data/huge", "x" * 6_000_000)
    task.begin()
    task.sh("rm data/huge data/old.json")
    assert task.changes() == (["data/huge"], [])


def test_what_the_gates_wrote_does_not_count_on_the_next_attempt(project, task):
    project.write("data/agent.json", "1")
    assert task.changes() == (["data/agent.json"], [])
    with task.folders.running_gates():
        task.sh("touch data/agent.json data/gate.db node_modules/textlib/gate.bin")
    tick()
    project.write("data/second.json", "1")
    assert task.changes() == (["data/agent.json", "data/second.json"], [])


@pytest.mark.parametrize("name", [LIBRARY, "node_modules/textlib/large.js", "vendor/lib/code.go"])
def test_an_edit_that_keeps_the_size_and_the_time(project, task, name):
    status = (project.root / name).stat()
    project.write(name, "y" * status.st_size)
    os.utime(project.root / name, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert task.changes() == task.changes() == ([], [name])


def test_an_edit_that_is_undone_and_a_new_hard_link_do_not_count(project, task):
    project.write(LIBRARY, "after")
    assert task.changes() == ([], [LIBRARY])
    project.write(LIBRARY, "before")
    os.link(project.root / "node_modules/textlib/large.js", project.stage / "link")
    assert task.changes() == ([], [])


def test_a_file_without_a_checksum_is_judged_by_its_times(project, task, monkeypatch):
    monkeypatch.setattr(index, "MAX_READ_BYTES", 0)
    edited, linked = (project.write(f"node_modules/a/{name}", "1") for name in ("edited", "linked"))
    tick()
    task.begin()
    status = edited.stat()
    edited.write_text("2")
    os.utime(edited, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.link(linked, project.stage / "link")
    assert task.changes() == ([], ["node_modules/a/edited"])


def test_added_and_deleted_files(project, task):
    task.sh("cd node_modules; rm -r other textlib/index.js; mkdir .bin; touch .bin/jest")
    assert task.changes() == ([], ["node_modules/.bin/jest", "node_modules/other", LIBRARY])


def test_pnpm_links_programs_after_it_has_written_its_record(project, task):
    project.write("package.json", '{"dependencies": {"textlib": "1", "tool": "1"}}')
    for name in ("tool/package.json", "tool/cli.js", ".modules.yaml"):
        project.write(f"node_modules/{name}", "{}")
    tick()
    project.write("node_modules/.bin/tool", "#!/bin/sh\nbasedir=.\n", mode=0o755)
    task.sh("chmod +x node_modules/tool/cli.js")
    assert task.changes() == ([], [])
    task.sh("cd node_modules; echo true | tee .bin/tool tool/cli.js")
    assert task.changes() == ([], ["node_modules/.bin/tool", "node_modules/tool/cli.js"])


def test_a_manifest_explains_only_the_package_that_it_changes(project, task):
    project.write("package.json", '{"dependencies": {"textlib": "1", "other": "2"}}')
    project.write("node_modules/other/index.js", "after")
    project.write(LIBRARY, "after")
    assert task.changes() == ([], [LIBRARY])


def test_the_next_task_is_not_blamed(project, task):
    project.write(LIBRARY, "after")
    project.write("data/rates.json", "{}")
    assert task.changes() == (["data/rates.json"], [LIBRARY])
    tick()
    task.begin()
    assert task.changes() == ([], [])
    project.write(LIBRARY, "before")
    assert task.changes() == ([], [LIBRARY])


def test_a_resumed_task_keeps_its_changes_without_the_users(project, task):
    project.write(LIBRARY, "after")
    project.write("data/rates.json", "{}")
    tick()
    record_interruption(task.repos[-1], "run", time.time_ns())
    tick()
    project.write("node_modules/other/index.js", "by the user")
    project.write(".env", "by the user")
    task.restart()
    base = task.base
    task.workspace.recovery.recover(base, base.tree, "task", lambda path: False, was_killed=True)
    task.restart()
    task.begin()
    assert task.changes() == (["data/rates.json"], [LIBRARY])
    with task.open(without=["data/rates.json"]) as folder:
        assert os.listdir(folder.root / "data") == ["old.json"]


def test_npm_explains_only_what_it_wrote_for_declared_packages(project, tree):
    packages.link_node(project)
    stage = project.stage
    inner = packages.npm_tarball(stage, "inner", "")
    textlib = packages.npm_tarball(
        stage, "textlib", "", dependencies={"inner": inner}, bin="index.js"
    )
    manifest = json.dumps({"dependencies": {"textlib": textlib}})
    project.commit({"package.json": manifest, ".npmrc": "package-lock=false\n"})
    tree.begin()
    tree.sh(f"{NPM} install")
    assert tree.changes() == ([], [])
    project.write(LIBRARY, "after")
    assert tree.changes() == ([], [LIBRARY])

    tree.begin()
    project.write("node_modules/inner/index.js", "after")
    tree.sh(f"{NPM} install --no-save {packages.npm_tarball(stage, 'extra', '')}")
    assert tree.changes() == ([], ["node_modules/extra", "node_modules/inner/index.js"])


def test_pip_explains_only_what_it_wrote_for_declared_packages(project, tree):
    for name, *needs in (("textlib", "inner"), ("inner",), ("extra",)):
        packages.library_wheel(project.stage, name, *needs)
    install = f"{pip('.venv')} install --no-index --find-links {project.stage}"
    project.commit({"requirements.txt": "textlib\n", ".gitignore": IGNORED})
    tree.begin()
    tree.sh(f"{packages.make_venv('.venv')} && {install} -r requirements.txt")
    assert tree.changes() == ([], [])
    edited = [f"{SITE}/{name}" for name in ("a.pth", "sitecustomize.py", "textlib/__init__.py")]
    for name in edited:
        project.write(name, "# after")
    assert tree.changes() == ([], edited)

    tick()
    tree.begin()
    tree.sh(f"{install} extra && rm {SITE}/inner/__init__.py")
    assert tree.changes() == ([], [f"{SITE}/extra-1.dist-info", f"{SITE}/inner/__init__.py"])
    project.write("requirements.txt", "textlib\nextra\n")
    assert tree.changes() == ([], [f"{SITE}/inner/__init__.py"])


def test_a_record_with_full_paths_explains_its_files(project, tree):
    project.commit({"requirements.txt": "app\n", ".gitignore": IGNORED})
    project.write(".venv/pyvenv.cfg", "")
    tree.begin()
    names = ("app.pth", "app-1.dist-info/METADATA", "app-1.dist-info/RECORD")
    files = [project.write(f"{SITE}/{name}", "") for name in names]
    files[-1].write_text("".join(f"{file},,\n" for file in files))
    assert tree.changes() == ([], [])


def fail(tree, then):
    """Shelve the task, and begin the task `then` in another run. Return the first one's notes."""
    base, shelves, snapshots = tree.base, tree.workspace.shelves, tree.workspace.snapshots
    work = tree.capture()
    shelves.put_back(base, base.tree, work, snapshots.changes(base.tree, work), tree.label)
    shelves.clear_leftovers(base)
    notes = " ".join(snapshots.take_notes())
    tick()
    tree.restart()
    tree.label = f"later/{then}"
    tree.begin()
    return notes


def test_a_failed_tasks_files_count_for_later_tasks_until_the_user_touches_them(project, task):
    project.write(".env", "after")
    project.write("data/rates.json", "{}")
    assert ".env, data/rates.json stays" in fail(task, then="second").replace(" and ", ", ")
    assert "stays" not in fail(task, then="third")
    project.write("data/rates.json", "{}")  # Writing the same again does not make it the user's.
    fail(task, then="fourth")
    assert task.changes() == ([".env", "data/rates.json"], [])
    with task.open(without=[".env", "data/rates.json"]) as folder:
        assert task.sh("cat .env; ls data", folder) == "beforeold.json"
    task.sh("touch .env; rm data/rates.json")
    tick()
    task.begin()
    assert task.changes() == ([], [])


def test_what_cannot_be_left_out_counts_for_the_retry_and_is_named_to_others(project, task):
    project.write(LIBRARY, "after")
    project.write("dist/old.js", "after")
    assert LIBRARY in fail(task, then="other")
    assert task.changes() == ([], [])
    assert LIBRARY in task.workspace.snapshots.take_notes()[0]
    fail(task, then="task")
    assert task.changes() == (["dist/old.js"], [LIBRARY])
    project.write(LIBRARY, "before")
    assert task.changes() == (["dist/old.js"], [])


def test_an_accepted_retry_costs_later_tasks_nothing(project, task):
    project.write("data/rates.json", "{}")
    fail(task, then="task")
    task.workspace.committer.leave_uncommitted(task.base, task.capture())
    task.begin()
    assert task.changes() == ([], [])


def test_the_packages_that_a_failed_task_installed_must_be_declared_again(project, tree):
    for name, *needs in (("textlib", "inner"), ("inner",)):
        packages.library_wheel(project.stage, name, *needs)
    project.commit({"requirements.txt": "", ".gitignore": ".venv/\n"})
    tree.sh(packages.make_venv(".venv"))
    tree.begin()
    project.write("requirements.txt", "textlib\n")
    tree.sh(f"{pip('.venv')} install --no-index --find-links {project.stage} textlib")
    assert "textlib-1.dist-info" in fail(tree, then="task")
    assert tree.changes() == ([], [f"{SITE}/{name}-1.dist-info" for name in ("inner", "textlib")])
    project.write("requirements.txt", "textlib\n")
    assert tree.changes() == ([], [])
