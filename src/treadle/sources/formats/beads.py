"""beads: .beads/issues.jsonl, which is an export of a database that `bd` keeps."""

import json
import os
import shutil
from pathlib import Path

from msgspec.structs import replace

from treadle.core.errors import TreadleError
from treadle.core.text import tail
from treadle.sources.formats.record_status import RecordStatuses
from treadle.sources.formats.records import Record
from treadle.sources.tasks.entries import ParseResult
from treadle.sources.tasks.references import Reference
from treadle.sources.text.document import Document
from treadle.sources.text.tree import Node
from treadle.system.output import whole_output
from treadle.system.process import ProcessSpec

_GATING = ("blocks", "conditional-blocks", "waits-for", "")
_NOT_WORK = ("message", "gate", "agent", "role", "rig", "event")
_TIMEOUT = 120.0


def read(document: Document, root: Node) -> ParseResult | None:
    issues = [each for each in root.as_list if each.get("id").text]
    if not any("issue_type" in issue.members and "status" in issue.members for issue in issues):
        return None
    deleted = {each.get("id").text for each in issues if each.get("status").text == "tombstone"}
    records = [
        Record(issue)
        for issue in issues
        if issue.get("id").text not in deleted and issue.get("_type").text != "memory"
    ]
    statuses = RecordStatuses(
        document,
        records,
        quoted=True,
        own={"open": "open", "started": "in_progress", "done": "closed"},
    )
    entries = []
    for record in records:
        edges = record.node.get("dependencies")
        task, fields, _ = record.task(document, [edges], extras=False)
        for edge in edges.items:
            other, kind = edge.get("depends_on_id").text or edge.text, edge.get("type").text
            if other and other not in deleted:
                if kind == "parent-child":
                    fields.parents.append(Reference(other))
                elif kind in _GATING:
                    fields.blockers.append(Reference(other))
        kind = record.node.get("issue_type").text
        hold = f'of the type "{kind}"' if kind in _NOT_WORK else ""
        task = replace(task, title=task.title or task.id, priority=(fields.rank_or_default,))
        entries.append(statuses.make_entry(record, task, fields, True, "open", hold))
        entries[-1].epic = kind == "epic"
    return ParseResult(entries, format="beads", update_tool=_tell) if entries else None


def _tell(path: Path, issue: str, status: str) -> None:
    """An edit to the export alone would be lost when the database is next exported."""
    folder = Path(os.path.realpath(path)).parent
    program = shutil.which("bd") or shutil.which("br")
    if folder.name != ".beads" or not program or not _has_database(folder):
        return
    status = status.strip('"') or "open"
    action = ["close"] if status == "closed" else ["update", f"--status={status}"]
    name = os.path.basename(program)
    scope = ProcessSpec(folder.parent, timeout=_TIMEOUT)
    done, _ = whole_output(name, [program, *action, "--", issue], scope)
    if done.code:
        said = tail(done.stderr, 3) or "it gave no reason"
        raise TreadleError(
            f"{name} could not set {issue} to {status}: {said}",
            f"The export is unchanged. See what is wrong with: {name} doctor",
        )


def _has_database(folder: Path) -> bool:
    """A fresh clone has only the export, until `bd init` reads it."""
    if any(any(folder.glob(name)) for name in ("*.db", "dolt", "embeddeddolt", "redirect")):
        return True
    try:
        return bool(json.loads((folder / "metadata.json").read_bytes())["dolt_mode"] == "server")
    except (OSError, ValueError, LookupError, TypeError):
        return False
