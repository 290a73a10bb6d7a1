import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.sources.samples import SAMPLES, SPRINT_STATUS
from treadle.core.errors import TreadleError
from treadle.sources import open_source

quick = settings(derandomize=True, deadline=None, max_examples=120)
marks = st.sampled_from(["open", "started", "done"])
encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
endings = st.sampled_from(["\n", "\r\n"])
# No run of these is valid UTF-8 by chance in Windows-1252, as "é€€" would be.
titles = st.text("abé Ø1", max_size=8).map(lambda text: f"Add {text}")
PIECES = (
    "- [ ] |- [x] |[-]|\n|\n\n|\r|  |\t|# |## |---\n|```|<!--|-->|> |~~|**|Status: |status:|done"
    "|Blocked by: |(depends on |)|Parent: |verify: |`|1|#2|T3|é|:|[|]|&a |*a|SKIP|\ufeff|word"
)
untidy = st.one_of(
    st.binary(max_size=60),
    st.lists(st.sampled_from(PIECES.split("|")), max_size=25).map(lambda x: "".join(x).encode()),
)


def check_marking(root, spec, number, mark, sample=None, two_states=False):
    def contents():
        return {path: path.read_bytes() for path in root.rglob("*.*") if path.is_file()}

    source = open_source(spec, root, root)
    original, before = contents(), source.read().tasks
    was = before[number % len(before)]
    source.mark(was.id, mark)
    marked, after = contents(), source.read().tasks
    # The former key of a GSD plan depends on the summaries that were there at the first reading.
    reopened = open_source(spec, root, root).read().tasks
    assert [replace(task, equivalent_keys=()) for task in after] == [
        replace(task, equivalent_keys=()) for task in reopened
    ]
    assert [(t.key, t.fingerprint) for t in after] == [(t.key, t.fingerprint) for t in before]
    assert all(
        replace(now, location=then.location) == then
        for now, then in zip(after, before, strict=True)
        if then.id != was.id
    )
    now = after[number % len(before)]
    shown = "open" if (two_states or (sample and sample.two_states)) and mark == "started" else mark
    assert ("started" if now.started else now.status) == shown
    source.mark(was.id, mark)
    assert contents() == marked
    source.unmark(was)
    assert [t.status_text for t in source.read().tasks] == [t.status_text for t in before]
    # An empty status and a missing one are the same, and either may come back as the other.
    assert contents() == original or (sample and not was.status_text)


@quick
@given(
    st.lists(st.tuples(st.sampled_from(["", " ", "x", "X", "-", "~"]), titles), min_size=1),
    st.integers(0, 50),
    marks,
    encodings,
    endings,
)
def test_marking_a_checklist_item_changes_only_it(items, number, mark, encoding, ending):
    text = "".join(f"- [{box}] {title}{ending}  - é{ending}" for box, title in items)
    with tempfile.TemporaryDirectory() as root:
        Path(root, "a.md").write_bytes(text.encode(encoding))
        check_marking(Path(root), "a.md", number, mark)


PAGES = ["# {}\n\nText\n", "# {}\n", "# {}\n\nStatus: wontfix\n", "---\nstatus: Done\n---\n# {}"]


@quick
@given(
    st.lists(
        st.tuples(st.sampled_from(["", "done", "todo"]), st.sampled_from(PAGES), titles),
        min_size=1,
        max_size=4,
    ),
    st.integers(0, 3),
    marks,
    encodings,
    endings,
)
def test_marking_a_file_in_a_folder_changes_only_it(files, number, mark, encoding, ending):
    with tempfile.TemporaryDirectory() as root:
        for index, (folder, page, title) in enumerate(files):
            Path(root, folder).mkdir(exist_ok=True)
            text = page.format(title).replace("\n", ending)
            Path(root, folder, f"{index}.md").write_bytes(text.encode(encoding))
        check_marking(Path(root), ".", number, mark)


def bmad_files(number, title, status):
    word = ["ready-for-dev", "done", "review", "in-progress", "backlog"][status % 5]
    line = f"  1-{number}-a: {word}\n"
    story = f"# Story 1.{number}: {title}\n\n## Status\n\n{word}\n\n## Story\n\né\n"
    yield "sprint-status.yaml", line if number else f"development_status:\n{line}"
    if word != "backlog":
        yield f"stories/1-{number}-a.md", story


def ccpm_files(number, title, status):
    word = ["open", "closed", "in-progress", "cancelled"][status % 4]
    yield f"{number}.md", f"---\nname: {title}\nstatus: {word}\nparallel: true\n---\n# Task: é\n"
    if not number:  # A held epic takes no mark from its tasks.
        yield "epic.md", "---\nstatus: draft\n---\n# Epic: A\n"


def gsd_files(number, title, status):
    yield f"01-a/01-0{number}-PLAN.md", f"---\nwave: 1\n---\n<objective>\n{title}\n</objective>\n"
    if status % 3:
        yield f"01-a/01-0{number}-SUMMARY{'-DRAFT' * (status % 3 - 1)}.md", "é\n"


@pytest.mark.parametrize("files", [bmad_files, ccpm_files, gsd_files])
@settings(quick, max_examples=30)
@given(
    st.lists(st.tuples(titles, st.integers(0, 9)), min_size=1, max_size=4),
    st.integers(0, 3),
    marks,
    encodings,
    endings,
)
def test_marking_changes_only_that_task_in_a_tools_folder(
    files, rows, number, mark, encoding, ending
):
    texts = defaultdict(str)
    for index, row in enumerate(rows):
        for name, text in files(index, *row):
            texts[name] += text.replace("\n", ending)
    with tempfile.TemporaryDirectory() as root:
        for name, text in texts.items():
            Path(root, name).parent.mkdir(exist_ok=True)
            Path(root, name).write_bytes(text.encode(encoding))
        backlog = open_source(".", Path(root), Path(root)).read()
        assert files.__name__.startswith(backlog.format[:3])
        number = -1 - number % len(rows)  # An epic comes before its tasks.
        check_marking(Path(root), ".", number, mark, two_states=files is gsd_files)


@settings(quick, max_examples=400)
@given(untidy, st.sampled_from(["1.md", "."]))
def test_arbitrary_bytes_give_tasks_that_can_be_marked_or_a_clear_error(data, spec):
    with tempfile.TemporaryDirectory() as root:
        Path(root, "1.md").write_bytes(data)
        source = open_source(spec, Path(root), Path(root))
        try:
            tasks = source.read().tasks
        except TreadleError as error:
            assert error.message.startswith(spec) and error.remedy
            return
        assert len({task.id for task in tasks}) == len(tasks) > 0
        source.mark(tasks[0].id, "done")
        marked = open_source(spec, Path(root), Path(root)).read().tasks[0]
        assert (marked.id, marked.status) == (tasks[0].id, "done")
        assert marked.fingerprint == tasks[0].fingerprint


rows = st.lists(st.tuples(titles, st.integers(0, 9)), min_size=1, max_size=5)


@pytest.mark.parametrize("sample", [*SAMPLES, SPRINT_STATUS], ids=str)
@settings(quick, max_examples=25)
@given(rows, st.integers(0, 4), marks, encodings, endings)
def test_marking_changes_only_that_task_in_any_format(sample, rows, number, mark, encoding, ending):
    with tempfile.TemporaryDirectory() as root:
        Path(root, sample.file).write_bytes(
            sample.text(rows).replace("\n", ending).encode(encoding)
        )
        assert len(open_source(sample.file, Path(root), Path(root)).read().tasks) == len(rows)
        check_marking(Path(root), sample.file, number, mark, sample)


SCRAPS = [*PIECES.split("|"), *'{}[]",;:|\\-', "null", "<<: ", "? ", "\\ud800", "\x85", "😀", ""]
damage = st.lists(st.tuples(st.integers(0, 400), st.integers(0, 12), st.sampled_from(SCRAPS)))


@pytest.mark.parametrize("sample", [*SAMPLES, SPRINT_STATUS], ids=str)
@settings(quick, max_examples=40)
@given(damage, st.one_of(st.just(b""), st.binary(max_size=20)), st.booleans())
def test_damaged_file_gives_tasks_or_a_clear_error_and_marks_safely(sample, cuts, noise, in_folder):
    text = sample.text([("Add a", 0), ("Add b", 1), ("Add c", 2)])
    for at, length, scrap in cuts:
        at %= len(text) + 1
        text = text[:at] + scrap + text[at + length :]
    spec = "." if in_folder else sample.file
    with tempfile.TemporaryDirectory() as root:
        path = Path(root, sample.file)
        path.write_bytes(data := text.encode() + noise)
        source = open_source(spec, Path(root), Path(root))
        try:
            before = source.read().tasks
            source.mark(before[-1].id, "done")
        except TreadleError as error:
            assert error.message.startswith((spec, sample.file)) and error.remedy
            assert path.read_bytes() == data
            return
        after = open_source(spec, Path(root), Path(root)).read().tasks
        assert [(t.key, t.fingerprint) for t in after] == [(t.key, t.fingerprint) for t in before]
        assert after[-1].status == "done"
