"""Wherever a Python environment is, gates import the worktree's code and leave the user's alone."""

import subprocess

import pytest

from tests.workspaces import packages
from tests.workspaces.packages import SITE_PACKAGES, stamps
from treadle.core.errors import TreadleError
from treadle.workspaces.dependencies import editable, gate_paths, venv
from treadle.workspaces.dependencies.copying import FolderCopy
from treadle.workspaces.dependencies.relocation import Relocation

ONCE = ("--isolate", "--attempts", "1")


@pytest.mark.parametrize("is_mirror", [False, True])
@pytest.mark.parametrize("spelling", ["old", "link"])
def test_an_uninstall_in_a_copy_cannot_reach_the_original(tmp_path, is_mirror, spelling):
    old, new = tmp_path / "old", tmp_path / "new"
    record = f"{SITE_PACKAGES}/app-1.dist-info/RECORD"
    (old / record).parent.mkdir(parents=True)
    (old / SITE_PACKAGES / "app.pth").touch()
    (tmp_path / "link").symlink_to(old)
    rows = f"{{0}}/{SITE_PACKAGES}/app.pth,sha256=abc,3\r\n{{0}}/{record},,\r\n"
    (old / record).write_bytes(rows.format(tmp_path / spelling).encode())
    if is_mirror:
        venv.mirror(str(old), str(new), Relocation({old: new}))
    else:
        FolderCopy(old, new, "python", Relocation({old: new})).update()
    assert (new / record).read_bytes().decode() == rows.format(new)


@pytest.mark.parametrize(
    ("packages_folder", "gate", "is_found"),
    [
        (f"pyenv/versions/3.11/{SITE_PACKAGES}", "", True),
        (f"pyenv/installs/python/3.11/{SITE_PACKAGES}", "", True),
        ("pyenv/local/lib/python3.11/dist-packages", "", True),
        (f".local/{SITE_PACKAGES}", "", True),
        (f"conda/{SITE_PACKAGES}", "", True),
        (f"my env/{SITE_PACKAGES}", '(. "$HOME/my env/bin/activate"; pytest)', True),
        (f"env/{SITE_PACKAGES}", "make test PYTHON=~/env/bin/python", True),
        (f"env/{SITE_PACKAGES}", "PATH=/opt/bin:~/env/bin:$PATH pytest", True),
        (f"my env/{SITE_PACKAGES}", "sh -c 'set -e; \"$HOME/my env/bin/pytest\" -q'", True),
        (f"env/{SITE_PACKAGES}", "pytest 'open", False),
    ],
)
def test_editable_installs_are_found(tmp_path, monkeypatch, packages_folder, gate, is_found):
    root = tmp_path / "project"
    files = {
        "pyenv/shims/python": "",
        ".conda/environments.txt": f"{tmp_path}/conda\n",
        f"{packages_folder}/app.pth": f"{root}/src\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    env = {"HOME": str(tmp_path), "PATH": f"{tmp_path}/pyenv/shims"}
    found = editable.import_folders(root, env, gate_paths.named_in([gate]))
    assert list(map(str, found)) == (["src"] if is_found else [])


def install_editable(project, prefix):
    project.backlog("A", **{"src/app.py": "", ".gitignore": ".direnv\n__pycache__\n"})
    subprocess.run(packages.make_venv(prefix), shell=True, check=True)
    project.write(prefix / SITE_PACKAGES / "app.pth", f"{project.root}/src\n")
    return {"VIRTUAL_ENV": str(prefix), "PATH": f"{prefix}/bin:{project.env['PATH']}"}


def test_a_gate_that_names_an_environment_imports_the_worktrees_code(project):
    prefix = project.home / "venv"
    install_editable(project, prefix)
    project.agent("echo 1/0 > src/app.py")
    done = project.run(*ONCE, "--gate", f"{prefix}/bin/python -c 'import app'")
    assert done.outcomes == {"1": "failed"}


def test_a_gate_that_names_an_environment_imports_the_clean_checkouts_code(project):
    prefix = project.home / "venv"
    install_editable(project, prefix)
    project.write("src/app.py", "uncommitted = 1\n")
    project.agent("echo from app import uncommitted > uses.py")
    done = project.run(
        "--attempts", "1", "--gate", f"! [ -e uses.py ] || {prefix}/bin/python uses.py 2>/dev/null"
    )
    assert (project.subjects(), "clean checkout" in done.task("1")["reason"]) == ([], True)


@pytest.mark.parametrize("command", [("check", "HEAD~..HEAD", "--gate"), ("run", "--final-gate")])
def test_the_final_gate_and_check_also_import_the_clean_checkouts_code(project, command):
    prefix = project.home / "venv"
    install_editable(project, prefix)
    project.commit({"uses.py": "from app import uncommitted\n"})
    project.write("src/app.py", "uncommitted = 1\n")
    args = (*command[1:], f"{prefix}/bin/python uses.py")
    done = project.run(*args) if command[0] == "run" else project.treadle("check", *args)
    assert (done.code, "cannot import name 'uncommitted'" in done.stdout) == (1, True)


@pytest.mark.parametrize("options", [(), ("--isolate",)])
def test_a_module_that_was_never_committed_cannot_be_imported(project, options):
    prefix = project.home / "venv"
    install_editable(project, prefix)
    project.write("src/forgotten.py", "")
    project.agent("echo import forgotten > src/app.py")
    done = project.run(
        *options, "--attempts", "1", "--gate", f"{prefix}/bin/python -c 'import app'"
    )
    assert project.subjects() == []
    assert "No module named 'forgotten'" in done.stdout + str(done.task("1"))


def test_the_final_gate_after_worktrees_imports_its_own_folder(project):
    prefix = project.home / "venv"
    install_editable(project, prefix)
    project.agent("echo made = 1 > src/app.py")
    seen = project.stage / "seen"
    gate = f"{prefix}/bin/python -c 'import app, os; print(os.path.relpath(app.__file__))' >>{seen}"
    done = project.run(*ONCE, "--gate", "true", "--final-gate", gate)
    assert (done.code, seen.read_text()) == (0, "src/app.py\n")


@pytest.mark.parametrize("command", ["run", "check"])
def test_an_environment_that_one_gate_names_counts_for_the_others(project, command):
    prefix = project.home / "venv"
    install_editable(project, prefix)
    project.commit({"test.sh": f"{prefix}/bin/python -c 'from app import uncommitted'\n"})
    project.write("src/app.py", "uncommitted = 1\n")
    gate = ("--gate", f"{prefix}/bin/python -V")
    if command == "run":
        done = project.run(*gate, "--final-gate", "sh test.sh")
    else:
        done = project.treadle("check", "HEAD~..HEAD", *gate, "--gate", "sh test.sh")
    assert (done.code, "cannot import name 'uncommitted'" in done.stdout) == (1, True)


def test_a_gate_may_not_go_to_the_users_tree(project, monkeypatch):
    project.backlog("A", **{"src/a": ""})
    root = project.root
    allowed = [f"{root}/.venv/bin/pytest", f"cd {root}/data", f"cd {root}-tools", "cd src"]
    allowed += ("cd $PWD/src", f"git -C {root} log")
    monkeypatch.setenv("PWD", str(root))
    gate_paths.require_relative(allowed, root)
    for gate in (f"(cd '{root}/src';make)", f"make -C {root}", f"npm --prefix={root}/ test"):
        with pytest.raises(TreadleError, match="would check your own tree"):
            gate_paths.require_relative([gate], root)
    done = project.run(*ONCE, "--gate", f"cd {root} && true")
    assert (done.code, project.calls(), "Write `.` in place" in done.stderr) == (2, [], True)


def test_an_active_venv_inside_an_ignored_folder_is_copied(project):
    prefix = project.root / ".direnv/python-3"
    env = install_editable(project, prefix)
    project.agent("work; python -c \"import sys; open(sys.prefix + '/new', 'w')\"")
    before = stamps(prefix)
    done = project.run(*ONCE, "--gate", "python -c 'import app'", env=env)
    assert (stamps(prefix), ".treadle-venv-0/new" in done.task("1")["reason"]) == (before, True)


def test_a_setup_that_points_the_users_environment_at_a_worktree_is_refused(project):
    env = install_editable(project, project.home / "venv")
    setup = f"echo $PWD/src > $VIRTUAL_ENV/{SITE_PACKAGES}/app.pth"
    done = project.run(*ONCE, "--setup", setup, "--gate", "true", env=env)
    assert (done.code, project.calls()) == (2, [])
    assert "no longer imports from your own tree" in done.stderr


def test_a_setup_may_make_a_conda_environment_inside_the_worktree(project):
    project.backlog("A")
    project.write(project.home / ".conda/environments.txt", "")
    setup = (
        f"mkdir -p env/{SITE_PACKAGES} && echo $PWD > env/{SITE_PACKAGES}/app.pth && "
        "echo $PWD/env >> ~/.conda/environments.txt"
    )
    assert project.run(*ONCE, "--setup", setup, "--gate", "true").outcomes == {"1": "completed"}


def test_a_project_that_is_its_own_environment_is_not_copied_into_the_worktree(project):
    project.backlog("A", **{".gitignore": "/bin\n/lib*\n/include\npyvenv.cfg\n"})
    subprocess.run(packages.make_venv(project.root), shell=True, check=True)
    env = {"VIRTUAL_ENV": str(project.root), "PATH": f"{project.root}/bin:{project.env['PATH']}"}
    done = project.run(*ONCE, "--gate", "! [ -e .treadle-venv-0/.git ]", env=env)
    assert done.outcomes == {"1": "completed"}


def test_a_path_that_cannot_be_searched_has_no_editable_installs(tmp_path):
    # A folder of another user's fails in the same way, but not for root.
    named = gate_paths.named_in([f"awk '/{'error|' * 50}fail/' log"])
    assert editable.import_folders(tmp_path, {}, named) == []
