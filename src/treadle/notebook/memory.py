"""This module is the way into `.loop/memory/`, where a project keeps what earlier tasks taught.

The folder holds one note for each lesson under `notes/`, and the three pages of `registers`.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.model import Task
from treadle.core.text import count, one_line, printable
from treadle.notebook import registers, relevance
from treadle.notebook.frontmatter import as_strings, yaml_string
from treadle.notebook.lesson import Lesson, parse, slug
from treadle.notebook.notes import Note, all_notes, find_note, linked_names
from treadle.notebook.pages import FOLDER, editing, escaped

# These limits count characters.
RECALL_LIMIT = 6000
CATALOGUE_LIMIT = 8000
_NOTE_LIMIT = 1500
_SEARCH_LIMIT = 20_000

_MAX_RECALLED_NOTES = 8
_VERIFIED_BONUS = 0.25
_HYPOTHESIS = "Hypothesis, not verified"


def start(root: Path) -> None:
    """Create INDEX.md, STATE.md and LEDGER.md where they are missing."""
    with editing(root):
        for page in (registers.index(root), registers.state(root), registers.ledger(root)):
            if not page.exists:
                page.save()


def recall(root: Path, task: Task) -> str:
    """Return the indexed notes that are relevant to `task`, best first, as text for its prompt."""
    if not os.path.exists(root / FOLDER / "INDEX.md"):
        return ""
    try:
        ranked = sorted(_relevant_entries(root, task), key=lambda pair: -pair[0])
    except (TreadleError, OSError):
        return ""
    chosen: list[str] = []
    for _, text in ranked:
        if len(chosen) < _MAX_RECALLED_NOTES and len("\n\n".join([*chosen, text])) <= RECALL_LIMIT:
            chosen.append(text)
    return "\n\n".join(chosen)


def _relevant_entries(root: Path, task: Task) -> Iterator[tuple[float, str]]:
    """Yield the score and text of each relevant note, and of each relevant entry without a note."""
    task_text = " ".join((task.title, *task.labels, *task.acceptance, task.body))
    task_terms = relevance.terms(task_text[:_SEARCH_LIMIT])
    seen = set()
    for entry in dict.fromkeys(registers.index_entries(registers.index(root))):
        lookups = (find_note(root, name) for name in linked_names(entry))
        linked = [note for note in lookups if note]
        if not linked:
            score = relevance.score(task_terms, [], entry, "")
            if score:
                yield score, f"- {_HYPOTHESIS}: {one_line(entry, 400)}"
        for note in linked:
            heading = f"{note.title} {entry if len(linked) == 1 else note.name}"
            score = relevance.score(task_terms, note.tags, heading, note.body[:_SEARCH_LIMIT])
            if score and note.name not in seen:
                seen.add(note.name)
                bonus = _VERIFIED_BONUS if note.verified else 0
                yield score + bonus, _quoted(note)


def _quoted(note: Note) -> str:
    """Return a note as a quotation, so that its headings cannot be taken for the prompt's own."""
    label = "Verified" if note.verified else _HYPOTHESIS
    body = printable(note.body[:_NOTE_LIMIT])
    if len(note.body) > _NOTE_LIMIT:
        body += "…"
    lines = (f"  > {line}".rstrip() for line in body.splitlines())
    return "\n".join((f"- {label}: {one_line(note.title)} ({one_line(note.page.name)})", *lines))


def catalogue(root: Path) -> str:
    """Return a line for each note, the latest first, as text for the distiller's prompt."""
    notes = sorted(all_notes(root), key=_last_update, reverse=True)
    lines: list[str] = []
    room = CATALOGUE_LIMIT - 100  # The rest is reserved for the last line.
    for note in notes:
        tags = f" (tags: {', '.join(note.tags)})" if note.tags else ""
        line = one_line(f"- {note.name}: {note.title}{tags}", 400)
        room -= len(line) + 1
        if room < 0:
            lines.append(f"- and {count(len(notes) - len(lines), 'other')} in {FOLDER}/notes/")
            break
        lines.append(line)
    return "\n".join(lines) or "There are none yet."


def _last_update(note: Note) -> list[str]:
    return as_strings(note.fields.get("updated"))


def escalate(root: Path, task: Task, reason: str, shelf: str) -> None:
    """Add a task that needs a person's decision to the open questions in STATE.md."""
    question = (
        f"Escalated: {escaped(task.id, 80)}, {escaped(task.title, 200)} — "
        f"{escaped(reason, 600) or 'no reason'}"
    )
    if shelf:
        question += f" (its work is kept in `{one_line(shelf, 300).replace('`', '')}`)"
    with editing(root):
        page = registers.state(root)
        registers.add_open_question(page, question)
        page.save()


def learn(root: Path, answer: str, *, symptom: str, commit: str, run_id: str) -> list[str]:
    """Record the distiller's answer, and return the path of the note that holds it, if any.

    If no note can be written, the ledger lists the symptom as an open failure. Repeating a call
    adds nothing.
    """
    lesson = parse(answer)
    if lesson == "trivial":
        return []
    with editing(root):
        ledger = registers.ledger(root)
        if lesson is None:
            registers.record_failure(ledger, symptom, "")
            ledger.save()
            return []
        sources = []
        if commit:
            sources.append(f"commit:{commit}")
        else:
            # The distiller can run nothing, so only a committed fix can confirm a lesson.
            lesson = replace(lesson, verified=False)
        if run_id:
            sources.append(f"session:{run_id}")
        try:
            note = _save_lesson(root, lesson, sources)
        except (TreadleError, OSError):
            registers.record_failure(ledger, symptom, "")
            ledger.save()
            raise
        registers.record_failure(ledger, symptom, note.name)
        ledger.save()
    return [note.page.name]


def _save_lesson(root: Path, lesson: Lesson, sources: list[str]) -> Note:
    """Write the lesson into a note, link related notes in both directions, and update the index."""
    notes = {note.name: note for note in all_notes(root)}
    index = registers.index(root)
    note = _note_for(root, lesson, notes)
    _merge(note, lesson, sources)
    related = [name if name in notes else slug(name) for name in lesson.related]
    note.add_related(name for name in related if name)
    note.page.save()
    for name in related:
        if name in notes and name != note.name:
            notes[name].add_related([note.name])
            notes[name].page.save()
    notes[note.name] = note
    registers.add_to_index(index, note, lesson.category)
    registers.update_statistics(index, list(notes.values()))
    index.save()
    return note


def _note_for(root: Path, lesson: Lesson, notes: dict[str, Note]) -> Note:
    """Return the existing note that the lesson belongs in, or else a new note."""
    if lesson.note_to_update in notes:
        return notes[lesson.note_to_update]
    for note in notes.values():
        if note.name.lower() == lesson.name or note.title.casefold() == lesson.title.casefold():
            return note
    return Note(root, lesson.name)


def _merge(note: Note, lesson: Lesson, sources: list[str]) -> None:
    """Add the lesson below what the note already says, and bring the note's fields up to date."""
    today, is_new = registers.today(), not note.page.lines
    if "title" not in note.fields.spans:
        note.set_field("title", yaml_string(lesson.title if is_new else note.title))
    note.extend_field("tags", lesson.tags)
    defaults = {
        "category": lesson.category,
        "confidence": lesson.confidence,
        "verified": "false",
        "created": today,
    }
    for key, value in defaults.items():
        if key not in note.fields.spans:
            note.set_field(key, value)
    note.set_field("updated", today)
    note.extend_field("sources", sources)
    if " ".join(lesson.body.split()) not in " ".join(note.body.split()):
        caveat = "" if lesson.verified else f" ({_HYPOTHESIS.lower()})"
        note.append_to_body(lesson.body if is_new else f"Added {today}{caveat}:\n\n{lesson.body}")
    if lesson.verified and not note.verified:
        note.set_field("verified", "true")
        note.set_field("confidence", lesson.confidence)
