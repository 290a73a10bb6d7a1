import html
import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from treadle import prompts
from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.notebook.memory import catalogue, escalate, learn, recall

TASK = Task("7", "Export invoices")
LESSON = {
    "title": "Invoices: count in cents",
    "body": "Floats drift.",
    "slug": "cents",
    "tags": ["money"],
    "category": "pattern",
    "confidence": "high",
    "verified": True,
}
NOTE = "---\ntitle: Invoices: count in cents\nslug: cents\n---\nFloats drift.\n"


def teach(root, answer=None, symptom="Totals were off", commit="abc123", **changes):
    answer = json.dumps(LESSON | changes) if answer is None else answer
    return learn(root, answer, symptom=symptom, commit=commit, run_id="r1")


def read(root, name):
    text = (root / ".loop/memory" / name).read_bytes().decode()
    return text.replace(date.today().isoformat(), "TODAY")


def write(root, name, text):
    (path := root / ".loop/memory" / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def fields(root, name):
    return yaml.safe_load(read(root, name).split("\n---\n")[0])


def everything(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_lesson_becomes_a_note_that_the_next_task_gets(tmp_path):
    assert teach(tmp_path) == [".loop/memory/notes/cents.md"]
    stamps = {"created": "TODAY", "updated": "TODAY", "sources": ["commit:abc123", "session:r1"]}
    kept = {key: value for key, value in LESSON.items() if key not in ("body", "slug")}
    assert fields(tmp_path, "notes/cents.md") == kept | stamps
    index = read(tmp_path, "INDEX.md")
    assert "> notes 1 · verified 100% · updated: TODAY\n" in index
    assert "## pattern\n\n- [[cents]] — Invoices: count in cents\n\n## environment" in index
    assert "|\n| TODAY | Totals were off | distilled | [[cents]] |\n" in read(tmp_path, "LEDGER.md")
    assert "Verified: Invoices: count in cents" in recall(tmp_path, TASK)
    listing = catalogue(tmp_path)
    prompt = prompts.render("distiller", task="", failures="", outcome="", notes=listing)
    assert "- cents: Invoices: count in cents (tags: money)" in prompt


def test_doing_either_again_adds_nothing(tmp_path):
    states = []
    for _ in range(2):
        teach(tmp_path, related=["other"])
        teach(tmp_path, "", symptom="Another")
        escalate(tmp_path, TASK, "FAIL | twice\n## Next", "refs/treadle/7")
        states.append(everything(tmp_path))
    assert states[0] == states[1]


@pytest.mark.parametrize(
    "answer",
    [
        f'Not {{this}} or {{"that": 1}}:\n```json\n{json.dumps(LESSON, indent=1)}\n```\nDone.',
        json.dumps({"trivial": False, "note": LESSON}),
        NOTE,
        NOTE.replace("\n", "\r\n"),
        f"Here it is.\n\n```markdown\n{NOTE}```\n",
    ],
)
def test_the_answer_may_take_several_forms(tmp_path, answer):
    teach(tmp_path, answer)
    assert fields(tmp_path, "notes/cents.md")["title"] == LESSON["title"]
    assert read(tmp_path, "notes/cents.md").endswith("---\n\nFloats drift.\n\nRelated:\n")


@pytest.mark.parametrize("answer", ['{"trivial": true}', "Trivial: a typo.", "**trivial**"])
def test_a_trivial_slip_leaves_no_trace(tmp_path, answer):
    assert (teach(tmp_path, answer), list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize("answer", ["", "It is not trivial.", '{"title": "x"}', '{"a":' * 3000])
def test_an_unusable_answer_leaves_an_open_row_that_a_later_lesson_closes(tmp_path, answer):
    assert teach(tmp_path, answer) == []
    assert read(tmp_path, "LEDGER.md").endswith("| TODAY | Totals were off | fail | |\n")
    teach(tmp_path)
    assert "| fail |" not in read(tmp_path, "LEDGER.md")


def test_a_lesson_with_no_committed_fix_is_a_hypothesis(tmp_path):
    teach(tmp_path, commit="")
    assert recall(tmp_path, TASK).startswith("- Hypothesis")
    teach(tmp_path)
    teach(tmp_path, commit="", body="A guess.")
    assert recall(tmp_path, TASK).startswith("- Verified")
    assert "(hypothesis, not verified):\n\nA guess." in read(tmp_path, "notes/cents.md")


def test_the_users_words_language_and_line_ends_stay(tmp_path):
    before = {
        "INDEX.md": "\ufeff# 색인\n> 노트 9개 · 검증 0% · 갱신: 2020-01-01\n## pattern\n- [[돈]]",
        "LEDGER.md": "| 날짜 | 증상 | 단계 | 노트 |\n|--|--|--|--|\n| a | b | fail | |\n\n끝\n",
        "notes/돈.md": "---\ntitle: 돈 # 내 것\ntags:\n  - 세금\nowner: 나\nverified: false\n---\n"
        "본문\n\n관련: [[없는]]\n",
        "notes/tax.md": "# Tax\nNo frontmatter",
    }
    for name, text in before.items():
        write(tmp_path, name, text.replace("\n", "\r\n"))
    assert teach(tmp_path, update="돈", related=["[[tax]]"]) == [".loop/memory/notes/돈.md"]
    after = {
        "INDEX.md": before["INDEX.md"].replace("9개 · 검증 0%", "2개 · 검증 50%"),
        "LEDGER.md": before["LEDGER.md"].replace(
            "\n\n", "\n| TODAY | Totals were off | distilled | [[돈]] |\n\n"
        ),
        "notes/돈.md": "---\ntitle: 돈 # 내 것\ntags: [세금, money]\nowner: 나\nverified: true\n"
        "category: pattern\nconfidence: high\ncreated: TODAY\nupdated: TODAY\n"
        "sources: [commit:abc123, session:r1]\n---\n"
        "본문\n\nAdded TODAY:\n\nFloats drift.\n\n관련: [[없는]], [[tax]]\n",
        "notes/tax.md": "# Tax\nNo frontmatter\n\nRelated: [[돈]]\n",
    }
    for name, text in after.items():
        assert read(tmp_path, name) == text.replace("\n", "\r\n").replace("2020-01-01", "TODAY")


awkward = st.lists(
    st.sampled_from(
        ["../", "/", "\n---\n", "|", "\\", '"', ": ", "#", "[[", "]]", "\ud800", "\x85"]
    )
    | st.text(max_size=4)
).map("".join)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.fixed_dictionaries(dict.fromkeys([*LESSON, "update", "related"], awkward)), awkward)
def test_no_answer_escapes_or_breaks_the_format(tmp_path_factory, lesson, symptom):
    outer = tmp_path_factory.mktemp("any")
    root, lesson = outer / "a/b", lesson | {key: f"a{lesson[key]}" for key in ("title", "body")}
    (path,) = teach(root, json.dumps(lesson), symptom=symptom)
    own = {root / ".loop/memory" / name for name in ("INDEX.md", "LEDGER.md")}
    assert everything(outer).keys() == {root / path, *own}
    assert re.fullmatch(r"\.loop/memory/notes/[\w-]+\.md", path)
    found = fields(root, path.removeprefix(".loop/memory/"))
    assert (len(found), found["title"][0], found["verified"]) == (8, "a", False)
    (row,) = read(root, "LEDGER.md").splitlines()[4:]
    assert re.sub(r"\\.", "", row).count("|") == 5


def test_a_link_out_of_the_folder_is_not_written_through(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    write(tmp_path, "INDEX.md", "").with_name("notes").symlink_to(outside)
    with pytest.raises(TreadleError, match="leads out"):
        teach(tmp_path)
    assert list(outside.iterdir()) == []
    assert "| fail |" in read(tmp_path, "LEDGER.md")


ITEM = "- Escalated: 7, Export invoices — It failed (its work is kept in `refs/treadle/7`)\n"


@pytest.mark.parametrize(
    "marked",
    [
        "## Open questions\n- Mine\n  and more\n{}\n## Recent decisions\n",
        "## 열린 질문\n\n{}\n## 최근 결정\n- (없음)\n",
        "```\n## Open questions\n```\n## Open Questions (old)\n- Mine\n{}",
    ],
)
def test_an_escalation_joins_the_open_questions(tmp_path, marked):
    write(tmp_path, "STATE.md", marked.format("" if "Mine" in marked else "- (없음)\n"))
    escalate(tmp_path, TASK, "It\nfailed", "refs/treadle/7")
    assert read(tmp_path, "STATE.md") == marked.format(ITEM)


@pytest.mark.parametrize("codec", ["utf-16", "cp949"])
def test_a_file_in_another_encoding_keeps_its_bytes(tmp_path, codec):
    path = write(tmp_path, "STATE.md", before := "# 상태\n".encode(codec))
    escalate(tmp_path, TASK, "It failed", "")
    assert path.read_bytes().startswith(before)
    assert "## Open questions" in path.read_bytes().decode(codec, "replace")


def test_text_that_the_files_encoding_lacks_is_kept_as_character_references(tmp_path):
    state = write(tmp_path, "STATE.md", "# État\n".encode("cp1252"))
    ledger = write(tmp_path, "LEDGER.md", "# État\n".encode("cp1252"))
    for _ in range(2):
        escalate(tmp_path, Task("7", "로그인"), "It failed", "")
        teach(tmp_path, "", symptom="실패")
    teach(tmp_path, symptom="실패")
    assert html.unescape(state.read_text("cp1252")).count("로그인") == 1
    rows = [row for row in html.unescape(ledger.read_text("cp1252")).split("\n") if "실패" in row]
    assert ["distilled" in row for row in rows] == [True]


def test_a_fence_with_a_language_does_not_close_a_code_block(tmp_path):
    write(tmp_path, "STATE.md", before := "```\n```md\n## Open questions\n```\n")
    escalate(tmp_path, TASK, "It failed", "")
    assert read(tmp_path, "STATE.md").startswith(f"{before}\n## Open questions\n")


def test_a_code_block_that_was_left_open_is_closed_before_a_new_section(tmp_path):
    write(tmp_path, "STATE.md", "```sh\nmake\n")
    for reason in ("First", "Second"):
        escalate(tmp_path, TASK, reason, "")
    assert read(tmp_path, "STATE.md").startswith("```sh\nmake\n```\n\n## Open questions\n")
    assert read(tmp_path, "STATE.md").count("## Open questions") == 1


def test_a_link_in_character_references_still_leads_to_its_note(tmp_path):
    index = write(tmp_path, "INDEX.md", "# État\n".encode("cp1252"))
    for _ in range(2):
        teach(tmp_path, slug="로그인")
    assert html.unescape(index.read_text("cp1252")).count("[[로그인]]") == 1


def test_escalations_at_the_same_time_are_all_kept(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: escalate(tmp_path, Task(str(n), "T"), "No", ""), range(16)))
    assert read(tmp_path, "STATE.md").count("Escalated") == 16


def test_a_memory_that_cannot_be_written_is_a_clear_error(tmp_path):
    (tmp_path / ".loop").write_text("")
    with pytest.raises(TreadleError, match=r"\.loop/memory"):
        escalate(tmp_path, TASK, "No", "")
