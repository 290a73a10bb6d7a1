"""A second folder has the installed dependencies, imports its own code, and spares the user's."""

import json
import os

import pytest

from tests.workspaces import packages
from tests.workspaces.packages import NPM, SITE_PACKAGES, pip

APP = "import textlib\nVERSION = {!r}\ndef main(): print(VERSION, textlib.NAME)\n"
SETTINGS = '[project.scripts]\napp = "app:main"\n[tool.hatch.build]\ndev-mode-dirs = ["src"]\n'
FINDER = """\
import importlib.machinery, os, sys
MAPPING = {{'extra': {folder!r}}}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in MAPPING:
            return importlib.machinery.PathFinder.find_spec(name, [os.path.dirname(MAPPING[name])])
sys.meta_path.append(Finder)
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("place", ["services/api/env", "../outside"])
def test_python_imports_the_second_folder(project, tree, monkeypatch, place):
    venv = (project.root / place).resolve()
    manifest = packages.pyproject("app", extra=SETTINGS)
    files = {"src/app/__init__.py": APP.format("old"), "lib/extra/__init__.py": "print('old')"}
    project.commit({**files, "pyproject.toml": manifest})
    editable = packages.build_wheel(project.root, project.stage, "editable")
    library = packages.library_wheel(project.stage, "textlib")
    tree.sh(f"{packages.make_venv(venv)} && {pip(venv)} install --no-index {editable} {library}")
    (venv / ".gitignore").write_text("*\n")  # uv and Python 3.13 write this.
    site_packages = venv / SITE_PACKAGES
    (site_packages / "__editable__.extra.pth").write_text("import __editable___extra_finder\n")
    finder = FINDER.format(folder=f"{project.root}/lib/extra")
    (site_packages / "__editable___extra_finder.py").write_text(finder)
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("VIRTUAL_ENV", str(venv))
    tree.begin()
    project.write("src/app/__init__.py", APP.format("new"))
    project.write("src/added.py", "")
    project.write("lib/extra/__init__.py", "print('new')")
    assert tree.sh("app; python -c 'import extra'") == "new textlib\nnew"
    before = contents(venv)

    with tree.open(tree.base.tree) as folder:
        assert tree.sh("app; python -Ic 'import extra'", folder) == "old textlib\nold"
        assert tree.sh("env -i $VIRTUAL_ENV/bin/app", folder) == "old textlib"
        assert "No module" in tree.sh("! python -c 'import added' 2>&1", folder)
        tree.sh(f"{pip('$VIRTUAL_ENV')} uninstall -y textlib app", folder)
        assert "No module" in tree.sh("! python -c 'import textlib' 2>&1", folder)
        assert contents(venv) == before
        assert tree.sh(f"{venv}/bin/app", folder) == "old textlib"


def test_node_imports_the_second_folders_workspaces(project, tree):
    packages.link_node(project)
    plain = packages.npm_tarball(project.stage, "plain", "module.exports = 'plain'")
    tool = packages.npm_tarball(
        project.stage,
        "tool",
        "#!/usr/bin/env node\nconsole.log(require('@shop/lib'))",
        bin="index.js",
        peerDependencies={"@shop/lib": "*"},
    )
    manifest = {"workspaces": ["packages/*"], "dependencies": {"plain": plain, "tool": tool}}
    project.commit(
        {
            "package.json": json.dumps(manifest),
            "packages/lib/package.json": '{"name": "@shop/lib", "version": "1.0.0"}',
            "packages/lib/index.js": "module.exports = 'old ' + require('plain')",
            ".gitignore": "node_modules/\npackage-lock.json\n",
        }
    )
    tree.sh(f"{NPM} install")
    project.write("node_modules/.cache/result", "mine")
    project.write("packages/lib/node_modules/inner/index.js", "module.exports = 'inner'")
    tree.begin()
    project.write("packages/lib/index.js", "module.exports = 'new'")
    before = contents(project.root / "node_modules")

    with tree.open(tree.base.tree) as folder:
        assert (folder.root / "node_modules/plain").is_symlink()
        assert tree.sh("""node -p 'require("@shop/lib")'""", folder) == "old plain"
        assert tree.sh("node_modules/.bin/tool", folder) == "old plain"
        assert tree.sh("""cd packages/lib; node -p 'require("inner")'""", folder) == "inner"
        tree.sh("mkdir node_modules/.cache && echo other > node_modules/.cache/result", folder)
        tree.sh(f"{NPM} install && {NPM} uninstall plain", folder)
    assert contents(project.root / "node_modules") == before


def test_the_layout_of_pnpm(project, tree):
    packages.link_node(project)
    project.commit({"lib/index.js": "module.exports = 'old'"})
    store = "node_modules/.pnpm"
    project.write(f"{store}/a@1/node_modules/a/index.js", "module.exports = require('b')")
    project.write(f"{store}/b@1/node_modules/b/index.js", "module.exports = 'b'")
    shim = project.write(f"{store}/a@1/node_modules/a/node_modules/.bin/b", "mine")
    project.write("node_modules/.bin/a", f'#!/bin/sh\necho "{project.root}/{store}"\n', 0o755)
    tree.sh(
        "cd node_modules; ln -s .pnpm/a@1/node_modules/a a; ln -s ../lib lib;"
        "ln -s ../../b@1/node_modules/b .pnpm/a@1/node_modules/b"
    )
    tree.begin()
    project.write("lib/index.js", "module.exports = 'new'")
    with tree.open(tree.base.tree) as folder:
        assert tree.sh("""node -p 'require("a") + require("lib")'""", folder) == "bold"
        assert tree.sh("node_modules/.bin/a", folder) == f"{folder.root}/{store}"
        tree.sh("echo rewritten > node_modules/a/node_modules/.bin/b", folder)
    assert shim.read_text() == "mine"


def test_a_vendor_folder_is_a_copy_and_cargo_builds_apart(project, tree, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(project.stage))
    project.commit({".gitignore": "vendor/\n"})
    project.write("vendor/lib/code.php", "mine")
    tree.begin()
    with tree.open() as folder:
        assert tree.sh("echo ' too' >> vendor/lib/code.php; cat vendor/*/*", folder) == "mine too"
        assert folder.env["CARGO_TARGET_DIR"] == f"{folder.root}/target"
    assert project.read("vendor/lib/code.php") == "mine"
