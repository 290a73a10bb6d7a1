"""A worktree gets its own dependencies, carried files and submodules, right for each task."""

import errno
import json
import os
import shutil
import subprocess

import pytest

from tests.workspaces import packages
from tests.workspaces.packages import SITE_PACKAGES, stamps
from treadle.core.active_task import ActiveTask
from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.policy import Policy
from treadle.system.process import ProcessSpec
from treadle.system.stop_flag import StopFlag
from treadle.wiring.worktrees import Worktrees
from treadle.workspaces.dependencies import copying
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.worktrees.numbers import WorkerNumbers
from treadle.workspaces.worktrees.trunk import LocalTrunk

ONCE = ("--isolate", "--attempts", "1")
LIB = "node_modules/lib/index.js"
# This installs each name in package.json, and removes nothing, so any removal is Treadle's.
INSTALLER = """#!/bin/sh
echo "$*" >> "$STAGE/installs"
grep -q broken package.json && { echo NO-SUCH-PACKAGE; exit 1; }
for name in $(grep -o 'pkg-[a-z]*' package.json); do
    mkdir -p node_modules/$name; echo '{}' > node_modules/$name/package.json
done
echo written > package-lock.json
"""


def manifest(*names, **fields):
    return json.dumps({"dependencies": dict.fromkeys(names, "1"), **fields})


def installs(project):
    log = project.stage / "installs"
    return len(log.read_text().splitlines()) if log.exists() else 0


@pytest.fixture
def node(project):
    project.backlog("A", "B", **{"package.json": manifest("lib"), ".gitignore": "node_modules\n"})
    for name in ("index.js", "other.js", "package.json"):
        project.write(f"node_modules/lib/{name}", "{}\n")
    project.program("npm", INSTALLER)
    return project


class Steps:
    """Asks the pool for a task's worktree, as the steps do."""

    def __init__(self, project):
        self.project, self.repo = project, Repository.find(project.root)
        trunk = LocalTrunk(self.repo, "refs/heads/main", StopFlag())
        numbers = WorkerNumbers(project.home, "project")
        self.pool = Worktrees(self.repo, project.home / "trees", trunk, Policy(), "", numbers)

    def at(self, step):
        self.active.step = step
        self.own = self.pool.task_worktree("task", self.active, ProcessSpec(self.project.root))
        self.root, self.snapshots = self.own.workspace.root, self.own.workspace.snapshots
        return sorted(path.name for path in self.root.glob("node_modules/pkg-*"))

    def begin(self):
        self.pool.release("task")
        self.active = ActiveTask(Task("1", ""), "running", "begin")
        self.at("begin")
        self.active.base = self.snapshots.record_baseline()
        self.active.tree = self.active.base.tree
        return self.at("work")

    def write(self, name, text):
        (self.root / name).write_text(text)
        self.active.tree = self.snapshots.capture(self.active.base, "task", lambda _: False).tree

    def rebase(self, commit):
        self.at("rebase")
        tip = self.project.git("rev-parse", commit)
        rebased = self.own.rebaser.rebase(self.active.base, self.active.tree, tip, is_in_files=True)
        self.active.base, self.active.tree = rebased.base, rebased.tree

    def blamed(self):
        folders = self.own.workspace.second_folders
        found = folders.ignored_changes(self.active.base, self.active.tree)
        return [*found.files, *found.dependencies]


@pytest.fixture
def steps(node, tree):
    steps = Steps(node)
    yield steps
    steps.pool.close()
    steps.repo.git.close()


def test_dependencies_follow_a_baseline_that_moves_sideways(node, steps):
    assert (steps.begin(), installs(node)) == ([], 0)
    steps.write("new.js", "")
    node.commit({"package.json": manifest("lib", "pkg-a")})
    steps.rebase("HEAD")
    assert (steps.at("confirm"), installs(node)) == ([], 0)
    assert (steps.at("regate"), steps.at("commit"), installs(node)) == (["pkg-a"], ["pkg-a"], 1)
    assert (steps.blamed(), (steps.root / "package-lock.json").exists()) == ([], False)
    steps.rebase("HEAD^")
    assert (steps.at("regate"), installs(node), steps.blamed()) == ([], 1, [])
    assert (steps.begin(), steps.begin(), installs(node)) == (["pkg-a"], ["pkg-a"], 2)


def test_a_tasks_own_manifest_is_installed_unless_only_a_script_has_changed(node, steps):
    steps.begin()
    steps.write("package.json", manifest("lib", scripts={"test": "true"}))
    assert (steps.at("gate"), installs(node)) == ([], 0)
    steps.write("package.json", manifest("lib", "pkg-a"))
    assert (steps.at("gate"), steps.blamed()) == (["pkg-a"], [])
    assert steps.begin() == []


def test_a_conflict_in_a_manifest_is_installed_once_it_is_resolved(node, steps):
    steps.begin()
    steps.write("package.json", manifest("lib", "pkg-a"))
    node.commit({"package.json": manifest("lib", "pkg-b")})
    steps.rebase("HEAD")
    assert (steps.at("work"), installs(node)) == ([], 0)
    steps.write("package.json", manifest("lib", "pkg-a", "pkg-b"))
    assert steps.at("gate") == ["pkg-a", "pkg-b"]


def test_an_edit_of_a_copied_file_counts_until_it_is_undone(steps):
    steps.begin()
    steps.write(LIB, "[]\n")
    assert steps.blamed() == [LIB]
    steps.write(LIB, "{}\n")
    assert steps.blamed() == []


def test_a_file_is_copied_whole_where_the_kernel_cannot_do_it(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "copy_file_range", raising=False)
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text("text")
    old.chmod(0o500)
    copying.copy_file(str(old), str(new))
    assert (new.read_text(), new.stat().st_mode) == ("text", old.stat().st_mode)
    assert new.stat().st_mtime_ns == old.stat().st_mtime_ns


def test_a_gate_in_a_second_folder_uses_that_folders_venv(project):
    venv = project.root / ".venv"
    project.backlog("A", **{".gitignore": ".venv\n"})
    subprocess.run(packages.make_venv(venv), shell=True, check=True)
    env = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{project.env['PATH']}"}
    gate = 'test "$(command -v python) $VIRTUAL_ENV" = "$PWD/.venv/bin/python $PWD/.venv"'
    assert project.run(*ONCE, "--gate", gate, "--final-gate", gate, env=env).code == 0


def test_a_full_disk_is_named(steps, monkeypatch):
    def fail(source, target):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(copying, "copy_file", fail)
    with pytest.raises(TreadleError, match=r"(?s)the disk is full.*fewer --workers"):
        steps.begin()


def test_a_failed_install_is_reported_and_the_run_goes_on(node):
    node.agent(f"echo '{manifest('lib', 'broken')}' > package.json", task="1")
    done = node.run(*ONCE, "--gate", "true")
    assert (done.code, "NO-SUCH-PACKAGE" in done.gaps) == (0, True)


@pytest.mark.parametrize(
    ("damage", "setup"),
    [
        (f"touch -r {LIB} t; echo [] > {LIB}; touch -r t {LIB}; rm node_modules/lib/other.js", ""),
        ("rm -r node_modules/lib; ln -s $STAGE node_modules/lib; mkdir node_modules/new", ""),
        ("rm -rf node_modules", ""),
        (f"echo [] > {LIB}", 'cp -r "$TREADLE_ROOT/node_modules" .'),
    ],
)
def test_what_a_task_does_to_them_reaches_neither_the_user_nor_the_next_task(node, damage, setup):
    node.agent(f"{damage}; exit 1", task="1")
    gate = f"grep -q '{{}}' {LIB} && test -f node_modules/lib/other.js -a ! -e node_modules/new"
    before = stamps(node.root / "node_modules")
    done = node.run(*ONCE, "--gate", gate, "--setup", setup)
    assert (done.outcomes, "node_modules" in done.gaps) == (
        {"1": "failed", "2": "completed"},
        False,
    )
    assert stamps(node.root / "node_modules") == before


def test_no_installer_runs_through_a_link_that_setup_has_made(node):
    node.agent(f"echo '{manifest('lib', 'pkg-a')}' > package.json", task="1")
    done = node.run(*ONCE, "--setup", "ln -s $TREADLE_ROOT/node_modules .", "--gate", f"cat {LIB}")
    assert (done.code, installs(node), node.files_in("HEAD^")) == (0, 0, ["package.json"])


def test_an_active_venv_outside_the_project_is_copied_too(project):
    venv = project.home / "venv"
    project.backlog("A", **{"requirements.txt": ""})
    subprocess.run(packages.make_venv(venv), shell=True, check=True)
    project.write(venv / SITE_PACKAGES / "mine.py", "")
    project.agent('work; python -c \'import mine; open(mine.__file__, "w").write("1")\'')
    env = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{project.env['PATH']}"}
    before = stamps(venv)
    done = project.run(*ONCE, "--gate", "python -c 'import mine'", env=env)
    assert (stamps(venv), "mine.py" in done.task("1")["reason"]) == (before, True)


def test_a_worker_in_a_clone_takes_that_clones_dependencies(node, cluster):
    cluster.push()
    node.git("remote", "add", "mine", cluster.args[cluster.args.index("--remote") + 1])
    cluster.add_workers(1, cwd=node.root)
    assert node.run(*cluster.args, "--gate", f"cat {LIB}").code == 0


def test_carried_files_are_fresh_for_each_task_and_stay_out_of_git(project):
    secret = "hunter2-hunter2-hunter2"
    project.backlog("A", "B", "C", **{".gitignore": ".env\ndata/\n"})
    project.write(".env", f"API_KEY={secret}\n", mode=0o600)
    project.write("data/deep/run", "#!/bin/sh\n", mode=0o750)
    project.agent("work; cat .env; echo more >> .env; rm -r data; : > .gitignore; exit 1", task="1")
    project.agent(': > .gitignore; git add -A; say "status: completed\\nsummary: $(cat .env)"', "2")
    gate = 'test "$(stat -c %a .env data/deep/run | xargs)" = "600 750" && ! grep more .env'
    done = project.run(*ONCE, "--carry", ".env", "--carry", "data/", "--gate", gate)
    assert done.outcomes == {"1": "failed", "2": "completed", "3": "completed"}
    assert (project.read(".env"), secret in done.stdout) == (f"API_KEY={secret}\n", False)
    stored = project.git("log", "--all", "--format=", "--name-only").split()
    assert {".env", "data/deep/run"}.isdisjoint(stored)


def test_what_setup_adds_to_a_carried_file_is_there_for_each_task(project):
    project.backlog("A", "B", **{".gitignore": ".env\n"})
    project.write(".env", "A=1\n")
    project.agent("rm .env; exit 1", task="1")
    options = ("--carry", ".env", "--setup", "echo B=2 >> .env", "--gate", "grep B=2 .env")
    assert project.run(*ONCE, *options).outcomes == {"1": "failed", "2": "completed"}


def test_a_glob_that_carries_nothing_is_explained(project):
    project.backlog("A")
    project.write("new.txt", "")
    done = project.run(*ONCE, "--carry", "TODO.md", "--carry", "new.*", "--carry", "../x")
    for reason in ("git tracks TODO.md", "git does not ignore new.txt", "no ignored file matches"):
        assert reason in done.gaps
    refused = project.run(*ONCE, "--carry", "[z-a]")
    assert (refused.code, "--carry: " in refused.stderr) == (2, True)


def test_submodules_come_without_their_remote_and_survive_a_task(project):
    project.git("config", "--global", "protocol.file.allow", "always")
    project.backlog("A", "B")
    for name in ("inner", "library"):
        project.git("clone", "-q", ".", f"../{name}")
    project.git("-C", "../library", "submodule", "add", "-q", project.root.parent / "inner")
    project.git("-C", "../library", "commit", "-qm", "Inner")
    project.git("submodule", "add", "-q", project.root.parent / "library", "lib")
    project.git("submodule", "update", "-q", "--init", "--recursive")
    project.git("commit", "-qm", "Library")
    for name in ("inner", "library"):
        shutil.rmtree(project.root.parent / name)
    project.agent("rm -rf lib/inner lib/TODO.md; exit 1", task="1")
    before = stamps(project.root / "lib")
    done = project.run(*ONCE, "--gate", "cat lib/TODO.md lib/inner/TODO.md")
    assert (done.outcomes, project.files_in()) == ({"1": "failed", "2": "completed"}, ["2.txt"])
    assert stamps(project.root / "lib") == before
