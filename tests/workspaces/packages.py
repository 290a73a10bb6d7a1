"""These helpers build small packages, and install them with the real pip and npm, offline."""

import json
import os
import shutil
import sys
import tarfile
from importlib.resources import files

from hatchling.builders.wheel import WheelBuilder

SITE_PACKAGES = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
ORIGINAL_PATH = os.environ["PATH"]
NPM = "npm --offline --no-audit --no-fund --no-update-notifier"


def link_node(project):
    for name in ("node", "npm"):
        (project.bin / name).symlink_to(shutil.which(name, path=ORIGINAL_PATH))


def pyproject(name, *dependencies, extra=""):
    return (
        f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {list(dependencies)}\n{extra}'
    )


def build_wheel(folder, into, kind="standard"):
    return next(WheelBuilder(str(folder)).build(directory=str(into), versions=[kind]))


def library_wheel(stage, name, *dependencies):
    (stage / name / name).mkdir(parents=True)
    (stage / name / name / "__init__.py").write_text(f"NAME = {name!r}\n")
    (stage / name / "pyproject.toml").write_text(pyproject(name, *dependencies))
    return build_wheel(stage / name, stage)


def pip(venv):
    """Run the tests' own pip in another environment, as its option --python does."""
    return f"{venv}/bin/python {files('pip')}/__pip-runner__.py -q --disable-pip-version-check"


def make_venv(venv):
    return f"{sys.executable} -m venv --without-pip {venv}"


def npm_tarball(stage, name, code, **manifest):
    folder = stage / name
    folder.mkdir()
    (folder / "package.json").write_text(json.dumps({"name": name, "version": "1.0.0", **manifest}))
    (folder / "index.js").write_text(code)
    with tarfile.open(stage / f"{name}.tgz", "w:gz") as archive:
        archive.add(folder, "package")
    return f"file:{stage}/{name}.tgz"


def stamps(folder):
    """Return what changes when anything in the folder is written, linked, added or removed."""
    return {path: path.lstat().st_ctime_ns for path in (folder, *folder.rglob("*"))}
