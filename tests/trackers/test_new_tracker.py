"""A new tracker is one module and one table row.

These tests run a copy of the package in which toy_tracker.py and its row are the only changes.
"""

import shutil
from pathlib import Path

import pytest

import treadle

ROW = '"cards": Tracker("treadle.sources.trackers.cards", "cards:FOLDER", True),'


@pytest.fixture
def cards(project, tmp_path):
    package = shutil.copytree(Path(treadle.__file__).parent, tmp_path / "extended/treadle")
    shutil.copy(Path(__file__).with_name("toy_tracker.py"), package / "sources/trackers/cards.py")
    table = package / "sources/trackers/__init__.py"
    table.write_text(table.read_text().replace("TRACKERS = {", f"TRACKERS = {{\n    {ROW}"))
    project.env["PYTHONPATH"] = str(package.parent)
    project.commit({"README.md": "A shop\n"})
    return project.write(project.stage / "cards/a.card", "Add a\nThe details.").parent


def test_it_is_offered_worked_marked_and_commented_on(project, cards):
    assert "cards:FOLDER" in project.treadle("run", "--help").stdout
    done = project.run("--mark", "--writeback", "comment", source=f"cards:{cards}")
    assert (done.code, project.subjects(), "The details." in project.prompt(1)) == (
        0,
        ["Add a"],
        True,
    )
    assert (cards / "a.done").exists()
    assert project.git("rev-parse", "HEAD") in (cards / "a.comment").read_text()


def test_workers_on_temporal_read_and_mark_it(project, cards, cluster):
    project.agent(f"work; echo 'Add b' > {cards}/b.card", task="a")
    cluster.push()
    cluster.add_workers(1)
    done = project.run(*cluster.args, "--mark", source=f"cards:{cards}")
    assert (done.code, cluster.subjects()) == (0, ["Add a", "Add b"])
    assert sorted(path.name for path in cards.glob("*.done")) == ["a.done", "b.done"]
