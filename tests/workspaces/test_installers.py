"""The installer suits the project, and never works outside its folder."""

import pytest

from treadle.workspaces.dependencies import declared, installers
from treadle.workspaces.git.repository import Repository

EXTRA = '[project.optional-dependencies]\ntest = ["b>=2"]\n'
PIP = "ROOT/.venv/bin/python -m pip install"


@pytest.mark.parametrize(
    ("kind", "folders", "before", "after", "expected"),
    [
        (
            "node",
            [],
            {"package.json": "{}", "pnpm-lock.yaml": ""},
            {"a/package.json": "{}"},
            ". pnpm install",
        ),
        ("node", [], {"web/package.json": "{}"}, {"web/yarn.lock": ""}, "web yarn install"),
        (
            "node",
            [],
            {"package.json": '{"bin": "a"}'},
            {"package.json": '\ufeff{\r\n"bin":"a"}'},
            "",
        ),
        ("python", [".venv"], {"pyproject.toml": ""}, {"pyproject.toml": EXTRA}, f". {PIP} b>=2"),
        ("python", [".venv"], {"pyproject.toml": ""}, {"pyproject.toml": "[tool.ruff]"}, ""),
        (
            "python",
            [".venv"],
            {"a": ""},
            {"requirements.txt": "b"},
            f". {PIP} -r ROOT/requirements.txt",
        ),
        ("python", [], {"a": ""}, {"requirements.txt": "b"}, ""),
        (
            "python",
            [],
            {"uv.lock": ""},
            {"pyproject.toml": EXTRA},
            ". uv sync --inexact --all-packages --extra=test",
        ),
        ("vendor", ["vendor"], {"go.mod": ""}, {"go.mod": "b"}, ". go mod vendor"),
        ("vendor", [], {"go.mod": ""}, {"go.mod": "b"}, ""),
    ],
)
def test_the_command_follows_from_what_has_changed(project, kind, folders, before, after, expected):
    root = project.root
    (root / ".venv/lib/python3/site-packages/pip").mkdir(parents=True)
    repo, versions = Repository.find(root), []
    for files in (before, after):
        project.commit(files)
        versions.append(declared.in_working_tree(repo)[kind])
    commands = [
        " ".join([str(each.folder.relative_to(root)), *each.argv]).replace(str(root), "ROOT")
        for each in installers.installs(root, kind, *versions, folders)
    ]
    assert [command[: len(expected)] for command in commands] == ([expected] if expected else [])
