"""The journal is not safe on a network file system, and every way of starting a run says so."""

import sys
from types import SimpleNamespace

import psutil
import pytest

from treadle.store import paths

WARNING = "is on a network file system (nfs4)"
MOUNTED = """import os, psutil, types
mount = types.SimpleNamespace(mountpoint=os.environ["HOME"], fstype="nfs4")
psutil.disk_partitions = lambda all: [mount]
"""
FLOW = "default_entrypoint: one\nskills:\n  one: {next: [{id: end, done: true}]}\n"


@pytest.mark.parametrize(
    ("folder", "kind"),
    [
        ("net/not/made/yet", "nfs4"),
        ("link", "nfs4"),
        ("net/disk/state", ""),
        ("network", ""),
        ("ssh", "fuse.sshfs"),
    ],
)
def test_the_nearest_mount_decides(tmp_path, monkeypatch, folder, kind):
    table = [("", "ext4"), ("net", "autofs"), ("net", "nfs4"), ("net/disk", "xfs")]
    mounts = [
        SimpleNamespace(mountpoint=str(tmp_path / name), fstype=fstype)
        for name, fstype in [*table, ("ssh", "fuse.sshfs")]
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    (tmp_path / "link").symlink_to(tmp_path / "net/state")
    assert paths.network_file_system(tmp_path / folder) == kind


def test_every_way_of_starting_a_run_warns_once(project):
    project.backlog("Add a", "Add b", "Add c", "Add d", **{"skill-loop.yml": FLOW})
    assert WARNING not in project.run("--max-tasks", "1").stderr
    items = project.write(project.stage / "items", "a\n")
    project.treadle("jobs", "add", "j", "--runner", ":", "--items", items)
    site = project.write(project.stage / "site/sitecustomize.py", MOUNTED).parent
    project.env["PYTHONPATH"] = str(site)
    for command in (
        ("runs", "resume", "--json"),
        project.run_args("--max-tasks", "1"),
        ("flow", "--foreground", "--json"),
    ):
        done = project.treadle(*command)
        assert (done.code, done.stderr.count(WARNING), done.gaps.count(WARNING)) == (0, 1, 1)
    code = "import treadle; print(treadle.run('TODO.md', commit=True).gaps)"
    assert WARNING in project.treadle("-c", code, launcher=(sys.executable,)).stdout
    assert WARNING in project.treadle("jobs", "start", "j", "--attach").stderr
