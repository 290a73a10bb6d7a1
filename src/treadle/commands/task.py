"""`treadle task` and `treadle grade` take one task from the command line through grading."""

import re

from treadle import settings
from treadle.config import loop, options
from treadle.config.options import Options
from treadle.core.errors import TreadleError
from treadle.core.model import Task, digest
from treadle.core.request import Request
from treadle.core.text import replace_undecodable
from treadle.store.journal import Run
from treadle.store.project import Project

# A task's text may start with its id in a tracker, such as "#12" or "ABC-123".
_LEADING_ITEM = re.compile(r"\s*(#\d+|[A-Z][A-Z0-9]+-\d+)(?::\s*|\s+|$)")
# These look like such an id, but name something else.
_NOT_AN_ITEM = re.compile(r"(?:UTF|SHA|ISO|RFC|CVE|PEP|AES|HTTP|TLS|GPT)-")
_CHECKBOX = re.compile(r"^\s*[-*+] \[[ xX]\] +(.+)$", re.MULTILINE)


def request(
    project: Project, kind: str, text: str, item: str, given: Options, *, interactive: bool = False
) -> Request:
    """Return the request for one task. Its id in a tracker is `item`, or the start of `text`."""
    has_loop_config = loop.is_present(project.root)
    if not (has_loop_config or (project.root / options.FILE).exists() or "rubric" in given):
        raise TreadleError(
            f"{project.root} has neither {loop.FILE} nor {options.FILE}, so there is no rubric",
            "Run: treadle init. Or grade the task's own criteria: --rubric default",
        )
    match = _LEADING_ITEM.match(text)
    if match and not item and not _NOT_AN_ITEM.match(match[1]):
        item, text = match[1], text[match.end() :]
    item = replace_undecodable(item).strip().removeprefix("#")
    fixed = {
        "source": "task",
        "tasks": (_task(replace_undecodable(text).strip(), item),),
        "single_task": True,
        "item": item,
        "grading": True,
        "interactive": interactive,
        "writeback": given.get("writeback", "comment" if item else "none"),
    }
    defaults = {"attempts": 1 + loop.DEFAULT_RETRIES} if has_loop_config else {}
    return settings.request(project, kind, given, defaults=defaults, fixed=fixed)


def _task(text: str, item: str) -> Task:
    if not text:
        raise TreadleError("the task has no text", 'For example: treadle task "Add a logout route"')
    title, _, body = text.partition("\n")
    task_id = item or digest(text)[:6]
    return Task(task_id, title.strip(), body.strip(), acceptance=tuple(_CHECKBOX.findall(body)))


def request_with_answer(project: Project, run: Run, answer: str) -> Request:
    """Return the request that resumes a cycle, with the rubrics and gates that it began with."""
    state = project.journal.replay(run.id)
    return Request(run.kind, state.policy, state.flow, run.id, answer=answer)
