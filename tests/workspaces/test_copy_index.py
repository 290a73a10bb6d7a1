import os

import pytest

from treadle.workspaces.git.index_file import copy_index, signature


@pytest.mark.parametrize("error", [FileNotFoundError, PermissionError])
def test_an_index_is_copied_even_if_linking_it_fails(tmp_path, monkeypatch, error):
    """Linux reports a missing file if another git replaces the index during the call."""

    def failing_link(source, target):
        raise error

    index, copy = tmp_path / "index", tmp_path / "copy"
    index.write_bytes(b"staged work")
    os.utime(index, ns=(5, 5))
    monkeypatch.setattr(os, "link", failing_link)
    copy_index(index, copy)
    assert (copy.read_bytes(), signature(copy)) == (b"staged work", signature(index))


def test_a_missing_index_leaves_no_copy(tmp_path):
    (tmp_path / "copy").write_bytes(b"an older index")
    copy_index(tmp_path / "index", tmp_path / "copy")
    assert not (tmp_path / "copy").exists()
