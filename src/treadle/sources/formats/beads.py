"""This module reads .beads/issues.jsonl, which the tool beads exports from its database."""

import json
import os
import shutil
import time
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.text import tail
from treadle.sources.formats.record_status import RecordStatuses
from treadle.sources.formats.records import Record
from treadle.sources.tasks.entries import Entry, ParseResult
from treadle.sources.tasks.references import Reference
from treadle.sources.text.document import Document
from treadle.sources.text.tree import Node
from treadle.system.output import capture_output
from treadle.system.process import ProcessSpec

_BLOCKING_TYPES = ("blocks", "conditional-blocks", "waits-for", "")
_NON_TASK_TYPES = ("message", "gate", "agent", "role", "rig", "event")
_TIMEOUT = 120.0


def read(document: Document, root: Node) -> ParseResult | None:
    """Return the tasks of parsed JSON, or None if it is not an export from beads."""
    issues = [issue for issue in root.as_list if issue.get("id").text]
    if not any("issue_type" in issue.members and "status" in issue.members for issue in issues):
        return None
    deleted = {issue.get("id").text for issue in issues if issue.get("status").text == "tombstone"}
    records = [
        Record(issue)
        for issue in issues
        if issue.get("id").text not in deleted and issue.get("_type").text != "memory"
    ]
    if not records:
        return None
    statuses = RecordStatuses(
        document,
        records,
        quoted=True,
        format_words={"open": "open", "started": "in_progress", "done": "closed"},
    )
    entries = [_entry(document, record, statuses, deleted) for record in records]
    return ParseResult(entries, format="beads", update_tool=_update_database)


def _entry(
    document: Document, record: Record, statuses: RecordStatuses, deleted: set[str]
) -> Entry:
    dependencies = record.node.get("dependencies")
    task, fields, _ = record.to_task(document, [dependencies], other_keys_in_body=False)
    for dependency in dependencies.items:
        other_id = dependency.get("depends_on_id").text or dependency.text
        if not other_id or other_id in deleted:
            continue
        if dependency.get("type").text == "parent-child":
            fields.parents.append(Reference(other_id))
        elif dependency.get("type").text in _BLOCKING_TYPES:
            fields.blockers.append(Reference(other_id))
    issue_type = record.node.get("issue_type").text
    hold = f'of the type "{issue_type}"' if issue_type in _NON_TASK_TYPES else ""
    hold = hold or _deferral(record.node.get("defer_until").text)
    task = replace(task, title=task.title or task.id, priority=(fields.rank_or_default,))
    entry = statuses.make_entry(record, task, fields, has_explicit_id=True, hold=hold)
    entry.epic = issue_type == "epic"
    return entry


def _deferral(until: str) -> str:
    """Return the reason to hold an issue that is deferred until this time, unless it has passed."""
    try:
        has_passed = datetime.fromisoformat(until).timestamp() <= time.time()
    except (ValueError, OverflowError):
        has_passed = not until
    return "" if has_passed else f"deferred until {until}"


def _update_database(path: Path, issue_id: str, status: str) -> None:
    """Set the status with `bd` or `br`, as the next export would undo an edit to the file alone."""
    folder = Path(os.path.realpath(path)).parent
    program = shutil.which("bd") or shutil.which("br")
    if folder.name != ".beads" or not program or not _has_database(folder):
        return
    status = status.strip('"') or "open"
    action = ["close"] if status == "closed" else ["update", f"--status={status}"]
    name = os.path.basename(program)
    spec = ProcessSpec(folder.parent, timeout=_TIMEOUT)
    result, _ = capture_output(name, [program, *action, "--", issue_id], spec)
    if result.code:
        reason = tail(result.stderr, 3) or "it gave no reason"
        raise TreadleError(
            f"{name} could not set {issue_id} to {status}: {reason}",
            f"The export is unchanged. See what is wrong with: {name} doctor",
        )


def _has_database(folder: Path) -> bool:
    """Tell whether beads has a database here. A fresh clone has only the export."""
    if any(any(folder.glob(name)) for name in ("*.db", "dolt", "embeddeddolt", "redirect")):
        return True
    try:
        return bool(json.loads((folder / "metadata.json").read_bytes())["dolt_mode"] == "server")
    except (OSError, ValueError, LookupError, TypeError):
        return False
