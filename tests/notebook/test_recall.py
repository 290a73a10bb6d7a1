import os

import pytest

from treadle.core.model import Task
from treadle.notebook.memory import CATALOGUE_LIMIT, RECALL_LIMIT, catalogue, recall

TASK = Task("1", "Export invoices as CSV")


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "repo/.loop/memory/notes").mkdir(parents=True)
    return folder.parent


def note(folder, name, title, body="Body.", more="", link="[[{}]]"):
    text = f"---\ntitle: {title}\n{more}\n---\n{body}\n\nRelated: [[gone]]\n"
    (folder / f"notes/{name}.md").write_text(text)
    with (folder / "INDEX.md").open("a") as index:
        index.write(f"- {link.format(name)}\n")


def recalled(folder, task=TASK):
    return recall(folder.parents[1], task)


def test_without_a_memory_there_is_nothing_and_nothing_is_made(tmp_path):
    assert recall(tmp_path, TASK) == ""
    assert list(tmp_path.iterdir()) == []


def test_notes_that_are_relevant_come_best_first_and_say_whether_verified(folder):
    note(folder, "a", "An invoice is rounded: once", "Use cents.", "verified: false")
    note(folder, "b", "Excel wants a BOM", "Write one.", "tags:\n  - csv\nverified: true # seen")
    note(folder, "c", "Restart the proxy as it starts", "It is for the login.", "tags: [network]")
    assert recalled(folder) == (
        "- Verified: Excel wants a BOM (.loop/memory/notes/b.md)\n  > Write one.\n\n"
        "- Hypothesis, not verified: An invoice is rounded: once (.loop/memory/notes/a.md)\n"
        "  > Use cents."
    )
    assert recalled(folder, Task("2", "Add the footer")) == ""


@pytest.mark.parametrize(
    "link", ["[[{}|Rule]]", "[[notes/{}#why]]", "[Rule](./notes/{}.md)", "see notes/{}.md"]
)
def test_every_form_of_link_is_followed(folder, link):
    note(folder, "a", "Quote CSV cells", "Commas.", link=link)
    assert "Commas." in recalled(folder)


def test_a_line_of_the_index_with_no_note_is_a_hypothesis(folder):
    (folder / "INDEX.md").write_text("## pattern\n- CSV is slow\n- Login is slow\n")
    assert recalled(folder) == "- Hypothesis, not verified: CSV is slow"


def test_korean_words_match_whatever_their_particles(folder):
    note(folder, "a", "송장은 정수로 계산한다")
    assert "정수로" in recalled(folder, Task("1", "송장을 내보내기"))
    assert recalled(folder, Task("1", "로그인을 추가한다")) == ""


def test_both_listings_keep_to_their_caps(folder):
    for number in range(120):
        note(folder, f"n{number}", f"CSV rule {'long ' * 20}", "word " * 2000)
    assert RECALL_LIMIT / 2 < len(recalled(folder)) <= RECALL_LIMIT
    listing = catalogue(folder.parents[1])
    assert len(listing) <= CATALOGUE_LIMIT
    assert f"and {120 - listing.count('CSV rule')} others" in listing


def test_nothing_outside_the_folder_is_read(folder, tmp_path):
    (outside := tmp_path / "private.md").write_text("# CSV\n- CSV SECRET\n")
    (folder / "notes/link.md").symlink_to(outside)
    (folder / "INDEX.md").write_text(f"[[link]] [[../../../../private]] [x]({outside}) [[\0]]\n")
    assert "SECRET" not in recalled(folder)
    assert "link" not in catalogue(folder.parents[1])
    (folder / "INDEX.md").unlink()
    (folder / "INDEX.md").symlink_to(outside)
    assert recalled(folder) == ""


def test_broken_notes_do_not_hide_a_good_one(folder):
    note(folder, "good", "Quote CSV cells", "Commas.")
    os.mkfifo(folder / "notes/pipe.md")
    (folder / "notes/loop.md").symlink_to("loop.md")
    (folder / "notes/bytes.md").write_bytes(b"---\ntitle: CSV \xff\x1b[2J\ntags: {a: [\n---\n\0")
    note(folder, "deep", "[" * 1000)
    with (folder / "INDEX.md").open("a") as index:
        index.write(f"[[pipe]] [[loop]] [[bytes]] [[{'x' * 5000}]]")
    text = recalled(folder)
    assert "Commas." in text
    assert text.replace("\n", "").isprintable()
