"""An environment that is not copied imports from the copy of a project, and from nowhere else."""

import subprocess
import sys
from itertools import pairwise

import pytest

from tests.workspaces import packages
from tests.workspaces.packages import SITE_PACKAGES
from treadle.workspaces.dependencies import variables
from treadle.workspaces.dependencies.relocation import Relocation


def write(folder, *names, text=""):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def install(prefix, *folders):
    subprocess.run(packages.make_venv(prefix), shell=True, check=True)
    write(prefix / SITE_PACKAGES, "app.pth", text="".join(f"{folder}\n" for folder in folders))


def variables_for(prefix, *roots):
    """Return the environment of a gate in the last root, where each is a copy of the one before."""
    env = {"HOME": str(prefix), "PATH": ""}
    for old, new in pairwise(roots):
        env |= variables.for_copy(old, new, Relocation({old: new}), env, [f"{prefix}/bin/python"])
    return env


def origin(prefix, env, module):
    """Return the file that the module is imported from, or the last line of the error."""
    argv = [prefix / "bin/python", "-c", f"import {module} as module; print(module.__file__)"]
    done = subprocess.run(argv, env=env, cwd="/", capture_output=True, text=True)
    return (done.stderr or done.stdout).splitlines()[-1]


@pytest.mark.parametrize(
    "copies", [["copy"], ["worktree", "second"], ["own/.tmp/copy"], ["worktree", "own/.tmp/second"]]
)
@pytest.mark.parametrize("spelling", ["own", "link"])
def test_only_the_newest_copy_is_imported(tmp_path, copies, spelling):
    prefix, roots = tmp_path / "env", [tmp_path / name for name in ("own", *copies)]
    for root in roots:
        write(root, "src/app.py", *(["src/forgotten.py"] if root != roots[-1] else []))
    (tmp_path / "link").symlink_to(roots[0])
    install(prefix, tmp_path / spelling / "src")
    env = variables_for(prefix, *roots)
    assert origin(prefix, env, "app") == f"{roots[-1]}/src/app.py"
    assert origin(prefix, env, "forgotten").startswith("ModuleNotFoundError")


@pytest.mark.parametrize("folder", ["app", "."])
def test_a_setuptools_finder_leads_to_the_copy(tmp_path, folder):
    prefix, own, copy = tmp_path / "env", tmp_path / "own", tmp_path / "copy"
    write(own, f"{folder}/__init__.py", f"{folder}/forgotten.py", "space/kept.py", "space/lost.py")
    write(copy, f"{folder}/__init__.py", "space/kept.py")
    call = f"packages=['app', 'space'], package_dir={{'app': '{folder}', 'space': 'space'}}"
    write(own, "setup.py", text=f"import setuptools; setuptools.setup(name='app', {call})")
    build = f"import setuptools.build_meta as backend; backend.build_editable('{tmp_path}')"
    subprocess.run([sys.executable, "-c", build], cwd=own, check=True, capture_output=True)
    install(prefix)
    unzip = [sys.executable, "-m", "zipfile", "-e", *tmp_path.glob("*.whl"), prefix / SITE_PACKAGES]
    subprocess.run(unzip, check=True)
    assert list((prefix / SITE_PACKAGES).glob("__editable__*finder.py"))

    env = variables_for(prefix, own, copy)
    assert origin(prefix, env, "app") == str(copy / folder / "__init__.py")
    assert origin(prefix, env, "space.kept") == f"{copy}/space/kept.py"
    for module in ("app.forgotten", "space.lost"):
        assert origin(prefix, {}, module).startswith(f"{own}/")
        assert origin(prefix, env, module).startswith("ModuleNotFoundError")


@pytest.mark.parametrize("place", ["env", "."])
def test_an_environment_inside_the_project_keeps_its_own_packages(tmp_path, place):
    own, copy = tmp_path / "own", tmp_path / "copy"
    prefix = own / place
    write(own, "src/app.py")
    write(copy, "src/app.py")
    install(prefix, own / "src")
    write(prefix / SITE_PACKAGES, "library.py")
    env = variables_for(prefix, own, copy)
    assert origin(prefix, env, "library") == f"{prefix}/{SITE_PACKAGES}/library.py"
    assert origin(prefix, env, "app") == f"{copy}/src/app.py"


def test_the_users_own_sitecustomize_still_runs(tmp_path):
    prefix, own, copy = tmp_path / "env", tmp_path / "own", tmp_path / "copy"
    write(own, "app.py")
    write(
        tmp_path,
        "site/sitecustomize.py",
        text="import sys; sys.modules['ran'] = sys.modules[__name__]",
    )
    install(prefix, own)
    env = variables_for(prefix, own, copy)
    env["PYTHONPATH"] += f":{tmp_path}/site"
    assert origin(prefix, env, "ran") == f"{tmp_path}/site/sitecustomize.py"


def test_the_copy_comes_first_although_another_sitecustomize_hides_the_script(tmp_path):
    prefix, own, copy = tmp_path / "env", tmp_path / "own", tmp_path / "copy"
    write(tmp_path, "own/app.py", "copy/app.py", "tools/sitecustomize.py")
    install(prefix, own)
    env = variables_for(prefix, own, copy)
    env["PYTHONPATH"] = f"{tmp_path}/tools:{env['PYTHONPATH']}"
    assert origin(prefix, env, "app") == f"{copy}/app.py"


def test_an_environment_that_is_copied_needs_no_script(tmp_path):
    own, copy = tmp_path / "own", tmp_path / "copy"
    for root in (own, copy):
        install(root / ".venv", root / "src")
    env = {"HOME": str(tmp_path), "PATH": f"{own}/.venv/bin"}
    changes = variables.for_copy(own, copy, Relocation({own: copy}), env, [".venv/bin/pytest"])
    assert changes == {"PATH": f"{copy}/.venv/bin", "PYTHONPATH": f"{copy}/src"}


def test_a_project_that_is_not_installed_gets_no_python_path(tmp_path):
    install(tmp_path / "env", tmp_path)
    assert "PYTHONPATH" not in variables_for(tmp_path / "env", tmp_path / "own", tmp_path / "copy")
