import json
import os
import pty
import shutil
import subprocess

import pytest

from tests.support.sandbox import confined
from treadle.config import detect, loop, options

SANDBOX = {"sandbox": True} if shutil.which("bwrap") else {}


@pytest.mark.parametrize(
    ("files", "gates"),
    [
        ({}, []),
        ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, ["uv run pytest -q"]),
        ({"test_a.py": "class A(TestCase): ..."}, ["python3 -m unittest discover -s ."]),
        ({"package.json": '{"scripts": {"test": "jest"}}'}, ["npm test"]),
        ({"package.json": '{"scripts": {"lint": "x"}}', "yarn.lock": ""}, ["yarn run lint"]),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, []),
        ({"package.json": "[1"}, []),
        ({"ruff.toml": "", ".venv/bin/python": ""}, []),
        ({"ruff.toml": "", ".venv/bin/python": "", ".venv/bin/ruff": ""}, [".venv/bin/ruff check"]),
        (
            {"my api/go.mod": "", "docs/Makefile": "test:", "a/b/go.mod": ""},
            ["cd 'my api' && go test ./..."],
        ),
        (
            {"api/requirements.txt": "pytest", ".venv/bin/python": ""},
            ["cd api && ../.venv/bin/pytest -q"],
        ),
        ({"docs/requirements.txt": "pytest", "examples/go.mod": ""}, []),
        ({"go.mod": "", "tools/go.mod": ""}, ["go test ./..."]),
        ({"Makefile": "test: build\n\tgo test", "go.mod": ""}, ["make test"]),
        (
            {"Makefile": "test := 1", "go.mod": "", "Cargo.toml": ""},
            ["cargo test", "go test ./..."],
        ),
    ],
)
def test_gates_are_proposed_from_the_projects_files(tmp_path, files, gates):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert detect.gates(tmp_path, files) == gates


def test_init_works_without_git_on_the_path(project):
    project.backlog("A", **{"go.mod": ""})
    assert project.treadle("init", env={"PATH": "/nonexistent"}).code == 0
    assert options.read_file(project.root)["gates"] == ("go test ./...",)


def test_after_init_a_bare_run_works(project):
    project.commit({'tasks "ñ".md': "- [ ] Add a\n"})
    assert project.treadle("init", "--no-rubrics").code == 0
    assert not project.exists(".loop")
    wanted = {"source": 'tasks "ñ".md', "commit": True, "gate_retries": 1}
    assert options.read_file(project.root) == wanted | SANDBOX
    assert project.treadle("run", *(confined(project) if SANDBOX else ())).code == 0
    assert project.subjects() == ["Add a"]


def test_an_existing_file_is_left_alone(project):
    project.backlog("Add a", **{"go.mod": "", "treadle.toml": "commit = false # mine\n"})
    done = project.treadle("init", "--yes")
    assert project.read("treadle.toml") == "commit = false # mine\n"
    assert 'gates = ["go test ./..."]' in done.stdout
    assert "commit =" not in done.stdout


def at_terminal(project, replies):
    ours, theirs = pty.openpty()
    os.write(ours, replies)
    how = {"cwd": project.root, "env": project.env, "stdin": theirs, "stdout": theirs}
    subprocess.run(["treadle", "init"], check=True, timeout=60, **how)
    os.close(ours)
    os.close(theirs)


def loop_files(project):
    paths = (path for path in (project.root / ".loop").rglob("*") if path.is_file())
    return {str(path.relative_to(project.root / ".loop")): path.read_text() for path in paths}


@pytest.mark.parametrize(("reply", "graded"), [(b"n\n", False), (b"\n", True)])
def test_a_terminal_is_asked_and_a_wrong_backlog_is_asked_again(project, reply, graded):
    project.backlog("Add a", **{"go.mod": ""})
    at_terminal(project, b"nowhere.md\n1\nn\n./check\n\nn\n" + reply)
    wanted = {"source": "TODO.md", "commit": False, "gates": ("./check",), "gate_retries": 1}
    assert options.read_file(project.root) == wanted | SANDBOX
    assert project.exists(".loop") == graded


def test_rubrics_fit_the_projects_files_and_the_verifier_is_announced(project):
    files = {"a/b.rs": "", "a/c.rs": "", "go.sh": "", "x.rst": "", ".gitignore": "built/"}
    project.commit(files)
    project.write("built/bundle.js", "")
    done = project.treadle("init")
    written = loop_files(project)
    rubrics = json.loads(written.pop("config.json"))["rubrics"]
    assert [(row["glob"], row["rubric"]) for row in rubrics] == [
        ("**/*.rs", "code"),
        ("**/*.sh", "code"),
        ("**/*.md", "docs"),
        ("**/*.rst", "docs"),
    ]
    pages = {f"memory/{name}.md" for name in ("INDEX", "STATE", "LEDGER")}
    assert written.keys() == {"rubrics/code.md", "rubrics/docs.md", *pages}
    read = loop.rubrics(project.root, {"code", "docs"})
    assert {name: rubric.criteria for name, rubric in read.items()} == {"code": 6, "docs": 4}
    assert "a second agent grades every task" in done.stdout


def test_only_what_the_loop_folder_lacks_is_added(project):
    own = {"rubrics/code.md": "---\nname: code\n---\nMine", "memory/INDEX.md": ""}
    for name, text in own.items():
        project.write(f".loop/{name}", text)
    project.treadle("init")
    assert own.items() < loop_files(project).items()


def test_an_existing_loop_config_is_neither_changed_nor_shadowed(project):
    config = json.dumps({"gates": ["true"], "backlog": {"file": "README.md"}, "rubrics": []})
    project.backlog("Add a", **{"go.mod": "", ".loop/config.json": config})
    at_terminal(project, b"\n")
    assert options.read_file(project.root) == {"commit": True, "gate_retries": 1} | SANDBOX
    assert "You could add" not in project.treadle("init").stdout
    assert loop_files(project) == {"config.json": config}


@pytest.mark.parametrize("config", ['{"gates": {"lint": "x"}}', '{"theme": "dark"}', "[]"])
def test_another_tools_loop_folder_is_left_alone(project, config):
    project.backlog("Add a", **{"go.mod": "", ".loop/config.json": config})
    done = project.treadle("init", "--rubrics")
    assert "left alone" in done.stdout
    assert loop_files(project) == {"config.json": config}
    assert options.read_file(project.root)["gates"] == ("go test ./...",)


def test_adding_skills_later_does_not_turn_the_verifier_on(project):
    project.treadle("init", "--no-rubrics")
    project.treadle("init", "--skills")
    assert (project.exists(".claude/skills"), project.exists(".loop")) == (True, False)
    project.treadle("init")
    assert project.exists(".loop/config.json")


def test_a_bare_run_after_init_takes_the_loop_configs_backlog_gates_and_commit_policy(project):
    config = {"gates": ["test -d ."], "backlog": {"file": "a.md"}, "autonomy": {"commit": False}}
    project.backlog("Not this", **{"a.md": "- [ ] This", ".loop/config.json": json.dumps(config)})
    project.treadle("init")
    (task,) = project.treadle("run", "--json").report["tasks"]
    assert (task["title"], task["outcome"], task["commit"]) == ("This", "completed", None)
    assert [gate["command"] for gate in task["gates"]] == ["test -d ."]


BUILT_WORKSPACE = {
    "package.json": '{"scripts": {"build": "tsc -b"}}',
    "package-lock.json": "{}",
    "lib/package.json": '{"main": "./dist/index.js"}',
    "lib/dist/index.js": "",
}


def test_a_workspace_that_is_imported_from_its_build_is_built_before_its_tests(project):
    scripts = '{"scripts": {"build": "tsc -b", "test": "jest"}}'
    project.backlog("A", **{".gitignore": "dist/\n"})
    for name, text in (BUILT_WORKSPACE | {"package.json": scripts}).items():
        project.write(name, text)
    assert project.treadle("init", "--no-rubrics").code == 0
    assert options.read_file(project.root)["gates"] == ("npm run build", "npm test")


@pytest.mark.parametrize(
    ("files", "proposed"),
    [
        ({"package.json": "{}", "node_modules/a/.env": "", ".env.production": ""}, {}),
        ({".env": "", "a[1]/.env.test": ""}, {"carry": ("/.env", r"/a\[1\]/.env.test")}),
        ({"poetry.lock": ""}, {"setup": "env -u VIRTUAL_ENV -u CONDA_PREFIX poetry install"}),
        ({"poetry.lock": "", ".venv/pyvenv.cfg": ""}, {}),
        (BUILT_WORKSPACE, {"setup": "npm install --no-save && npm run build"}),
    ],
)
def test_carry_and_setup_are_proposed_only_where_needed(project, files, proposed):
    project.backlog("A", **{".gitignore": ".env*\nnode_modules/\ndist/\n.venv/\n"})
    for name, text in files.items():
        project.write(name, text)
    assert project.treadle("init", "--no-rubrics").code == 0
    written = options.read_file(project.root)
    assert {key: written[key] for key in ("carry", "setup") if key in written} == proposed
    if proposed:
        assert project.run("--no-sandbox").code == 0
