"""A run that an earlier release left crashed is recovered from files with these names and fields.

`task_state.load` takes a file that it cannot decode for a missing one, and gives a field that it
cannot find its default. So a changed name would raise no error, and would silently lose a record.
"""

import msgspec
import pytest

from treadle.core.results import Baseline
from treadle.workspaces.files.file_stamps import FileStamp
from treadle.workspaces.records import task_state
from treadle.workspaces.records.backups import FileState
from treadle.workspaces.records.inventory import Inventory
from treadle.workspaces.records.task_state import (
    Advance,
    CommitIntent,
    FirstGates,
    Interruption,
    SharedSetup,
    TaskStart,
)

BASE = Baseline("head", "refs/heads/main", "tree")
RECORDS = {
    "memo": (
        TaskStart(BASE),
        "base ignored files folders raw inventory watched seals hooks_path hooks_folder settings "
        "refs gitlinks left_out unaddable nested_edits misspelled began began_ns",
    ),
    "interruption": (
        Interruption(BASE, "tree", (1, 2), 3),
        "base tree index at_ns missing damaged_refs settings",
    ),
    "sharedsetup": (SharedSetup(TaskStart(BASE)), "noted left"),
    "intent": (CommitIntent(BASE, {}), "base wanted"),
    "advance": (Advance("refs/heads/main", "old", "new"), "ref old new kept"),
    "firstgates": (FirstGates("run"), "run_id"),
}


def stored(value):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(value))


@pytest.mark.parametrize("file_name", RECORDS)
def test_a_record_keeps_its_file_name_and_field_names(tmp_path, file_name):
    record, fields = RECORDS[file_name]
    task_state.save(tmp_path, record)
    assert set(msgspec.msgpack.decode((tmp_path / file_name).read_bytes())) == set(fields.split())
    assert task_state.load(tmp_path, type(record)) == record
    task_state.discard(tmp_path, type(record))
    assert not (tmp_path / file_name).exists()


def test_the_parts_of_a_record_keep_their_field_names():
    assert stored(BASE) == {"head": "head", "ref": "refs/heads/main", "tree": "tree"}
    fields = "copied uncopied entry_counts large_folders private roots"
    assert set(stored(Inventory())) == set(fields.split())


def test_the_parts_that_are_stored_as_arrays_keep_their_order():
    state = FileState(
        mode=1, size=2, changed_ns=3, modified_ns=4, inode=5, copy="c", blob="b", samples=(6,)
    )
    assert stored(state) == [1, 2, 3, 4, 5, "c", "b", [6]]
    assert stored(FileStamp(mode=1, size=2, changed_ns=3, link="l")) == [1, 2, 3, "l"]
