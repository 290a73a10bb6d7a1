import os
import subprocess
import tempfile

import pytest

from treadle.wiring.workspaces import git_workspace
from treadle.workspaces.git.repository import Repository
from treadle.workspaces.in_place.workspace import InPlace


class Tree:
    """Drives the workspace of a project directly, as the steps of one task would."""

    def __init__(self, project):
        self.project, self.repos, self.label = project, [], "run/task"

    def restart(self):
        """Make a new workspace, as a new process would."""
        self.repos.append(Repository.find(self.project.root))
        self.workspace = git_workspace(InPlace(self.repos[-1], lambda paths: []))
        self.folders = self.workspace.second_folders

    def begin(self):
        if not self.repos:
            self.restart()
        self.base = self.workspace.snapshots.record_baseline()

    def capture(self):
        return self.workspace.snapshots.capture(self.base, self.label, lambda path: False).tree

    def changes(self):
        found = self.folders.ignored_changes(self.base, self.capture())
        return list(found.files), list(found.dependencies)

    def open(self, tree=None, replaced=None, without=()):
        tree = tree or self.capture()
        return self.folders.open(
            tree, self.base.head, replaced=replaced or {}, without=without, gates=()
        )

    def sh(self, command, folder=None):
        """Run a command in a second folder, or else in the project."""
        root, env = (folder.root, folder.env) if folder else (self.project.root, {})
        done = subprocess.run(
            command, shell=True, cwd=root, env={**os.environ, **env}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()


@pytest.fixture
def tree(project, tmp_path_factory, monkeypatch):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("tmp")))
    tree = Tree(project)
    yield tree
    for repo in tree.repos:
        repo.git.close()
