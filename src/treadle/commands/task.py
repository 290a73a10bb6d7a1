"""One given task, for `task` and `grade`."""

import re

from msgspec.structs import replace

from treadle import settings
from treadle.config import loop
from treadle.config import options as config
from treadle.config.options import Options
from treadle.core import flow
from treadle.core.errors import TreadleError
from treadle.core.model import Task, digest
from treadle.core.request import Request
from treadle.core.text import valid
from treadle.store.journal import Run
from treadle.store.project import Project

_ITEM = re.compile(r"\s*(#\d+|[A-Z][A-Z0-9]+-\d+)(?::\s*|\s+|$)")
_BOX = re.compile(r"^\s*[-*+] \[[ xX]\] +(.+)$", re.MULTILINE)
# These look like a tracker's key, and name something else.
_NO_ITEM = re.compile(r"(?:UTF|SHA|ISO|RFC|CVE|PEP|AES|HTTP|TLS|GPT)-")


def request(project: Project, kind: str, text: str, item: str, given: Options) -> Request:
    configured = loop.is_present(project.root)
    if not (configured or (project.root / config.FILE).exists() or "rubric" in given):
        raise TreadleError(
            f"{project.root} has neither {loop.FILE} nor {config.FILE}, so there is no rubric",
            "Run: treadle init. Or grade the task's own criteria: --rubric default",
        )
    if not item and (found := _ITEM.match(text)) and not _NO_ITEM.match(found[1]):
        item, text = found[1], text[found.end() :]
    task = _task(valid(text).strip(), item := valid(item).strip().removeprefix("#"))
    merged = settings.merge(project, given)
    defaults = {"commit": True} | ({"attempts": 1 + loop.DEFAULT_RETRIES} if configured else {})
    own = {
        "source": "task",
        "tasks": (task,),
        "single_task": True,
        "item": item,
        "grading": True,
        "writeback": given.get("writeback", "comment" if item else "none"),
    }
    by_hand = ("isolate", "flow") if kind == "grade" else ()
    for key in ("only", "labels", "mark", "max_tasks", "workers", "engine", *by_hand):
        merged.pop(key, None)
    made = settings.request(project, kind, defaults | merged | own)
    return replace(made, flow=flow.by_hand(made.policy)) if kind == "grade" else made


def _task(text: str, item: str) -> Task:
    if not text:
        raise TreadleError("the task has no text", 'For example: treadle task "Add a logout route"')
    title, _, body = text.partition("\n")
    name = item or digest(text)[:6]
    return Task(name, title.strip(), body.strip(), acceptance=tuple(_BOX.findall(body)))


def open_cycle(project: Project) -> Run | None:
    """The `grade` run that waits for its work, if there is one."""
    run = next((run for run in project.runs() if run.kind == "grade"), None)
    return run if run and project.journal.replay(run.id).active_tasks else None


def answering(project: Project, run: Run, answer: str) -> Request:
    """The rubrics and gates are those read at the start, whatever has become of their files."""
    state = project.journal.replay(run.id)
    return Request(run.kind, state.policy, state.flow, run.id, answer=answer)
