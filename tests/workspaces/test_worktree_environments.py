"""Wherever a Python environment is, gates import the worktree's code and leave the user's alone."""

import pytest

from tests.workspaces.packages import SITE_PACKAGES
from treadle.workspaces.dependencies import venv
from treadle.workspaces.dependencies.copying import FolderCopy
from treadle.workspaces.dependencies.relocation import Relocation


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
