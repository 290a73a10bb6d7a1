"""Real projects go from `init` to a finished run with several workers, and no edited setting."""

import json
import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

from tests.support.programs import need
from tests.support.sandbox import confined
from tests.workspaces import packages
from tests.workspaces.packages import SITE_PACKAGES, pip, stamps

PYTEST_NEEDS = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", "pip")
PYTEST = "#!{}/bin/python\nimport pytest\nraise SystemExit(pytest.console_main())\n"


def sh(project, command):
    subprocess.run(command, shell=True, cwd=project.root, env=project.env, check=True)


def init_and_run(project):
    assert project.treadle("init", "--no-rubrics").code == 0
    sandbox = confined(project)[1:] if shutil.which("bwrap") else ()
    done = project.treadle("run", "--workers", "3", "--json", "--cooldown", "0", *sandbox)
    assert set(done.outcomes.values()) == {"completed"}, done.stdout
    return done


def test_python_with_an_editable_install(project):
    venv = project.root / ".venv"
    manifest = packages.pyproject("app", extra='[tool.hatch.build]\ndev-mode-dirs = ["src"]\n')
    test = "import app\ndef test_key():\n    assert 'KEY' in open('.env').read()\n"
    files = {"pyproject.toml": manifest, "src/app/__init__.py": "", "tests/test_app.py": test}
    project.backlog("A", "B", "C", **files, **{".gitignore": ".env\n__pycache__/\n"})
    project.write(".env", "KEY=1\n")
    editable = packages.build_wheel(project.root, project.stage, "editable")
    packages.library_wheel(project.stage, "textlib")
    sh(project, f"{packages.make_venv(venv)} && {pip(venv)} install --no-index {editable}")
    for name in PYTEST_NEEDS:  # No package index is at hand, so these come from the tests' own.
        source = Path(find_spec(name).origin)
        if source.name == "__init__.py":
            shutil.copytree(source.parent, venv / SITE_PACKAGES / name)
        else:
            shutil.copy(source, venv / SITE_PACKAGES)
    project.write(venv / "bin/pytest", PYTEST.format(venv), mode=0o755)
    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project.stage)}
    project.env |= {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{project.env['PATH']}"}
    add = (
        "m=m$TREADLE_TASK_ID; echo {} > src/app/$m.py; "
        'printf "import app.$m\\ndef test_it():\\n    assert app.$m.sys\\n" > tests/test_$m.py'
    )
    declare = """sed -i 's/dependencies = .*/dependencies = ["textlib"]/' pyproject.toml"""
    install = f"python -m pip -q install textlib; {declare}"
    project.agent(f"meet 2 3; {install}; {add.format('import sys, textlib')}", task="1")
    wait = "until git log main --format=%s | grep -qx A; do sleep 0.1; done"
    project.agent(f"meet 1; {wait}; {add.format('import sys')}", task="2")
    project.agent(f"meet 1; {add.format('import sys')}", task="3")
    before = stamps(venv)

    done = init_and_run(project)

    assert [task["attempts"] for task in done.report["tasks"]] == [1, 1, 1]
    assert stamps(venv) == before
    assert done.gaps.count("pyproject.toml changed during the run") == 1
    assert not any(name.startswith((".venv", ".env")) for name in project.git("ls-files").split())


def test_node_with_workspaces(project):
    need("npm")
    packages.link_node(project)
    project.env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    one, two = (packages.npm_tarball(project.stage, n, "exports.ok = 1") for n in ("one", "two"))
    manifest = {"workspaces": ["packages/*"], "scripts": {"test": "node --test"}}
    files = {
        "package.json": json.dumps(manifest),
        "packages/lib/package.json": '{"name": "@shop/lib", "version": "1.0.0"}',
        "packages/app/package.json": '{"name": "@shop/app", "version": "1.0.0"}',
        ".gitignore": "node_modules/\npackage-lock.json\n",
    }
    project.backlog("A", "B", "C", **files)
    sh(project, "npm install --silent")
    add = (
        'n=$TREADLE_TASK_ID; echo "module.exports = {}" > packages/lib/m$n.js; '
        "echo \"require('assert')(require('@shop/lib/m$n').ok)\" > packages/app/m$n.test.js"
    )
    for task, other, tarball, name, place in (
        ("1", "2", one, "one", "lib"),
        ("2", "1", two, "two", "app"),
    ):
        install = f"npm install --silent -w packages/{place} {tarball}"
        project.agent(f"{install}; {add.format(f'require({name!r})')}; meet {other}", task=task)
    project.agent(add.format("{ok: 1}"), task="3")
    before = stamps(project.root / "node_modules")

    done = init_and_run(project)

    assert [task["attempts"] for task in done.report["tasks"]] == [1, 1, 1]
    assert stamps(project.root / "node_modules") == before
    assert "Install the project's dependencies there again" in done.gaps
    # The user has not installed anything, and the next run knows that.
    project.backlog("A", "B", "C", "D")
    assert project.treadle("run", "--isolate", "--no-sandbox").code == 0
    assert not os.path.lexists(project.root / "node_modules/one")
