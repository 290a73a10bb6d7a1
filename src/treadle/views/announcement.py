"""This module words the line that announces each task, in English or in Spanish."""

import os

from treadle.core.model import Task
from treadle.core.text import count, one_line
from treadle.views.formatting import short
from treadle.views.screen import Line

MOST_IDS = 20


def wants_spanish() -> bool:
    """Tell whether the first locale variable that is set names Spanish."""
    for variable in ("LC_ALL", "LC_MESSAGES", "LANG"):
        if locale := os.environ.get(variable):
            return locale[:3].lower() in ("es", "es_", "es.", "es-", "es@")
    return False


def english(task: Task, ready: list[str], waiting: int) -> list[Line]:
    """Announce `task`. The `ready` tasks could start now, and `waiting` more have a blocker."""
    if ready:
        more = ", …" if len(ready) > MOST_IDS else ""
        blocked = f", {waiting} waiting" if waiting else ""
        outlook = f"next: {_first_ids(ready)}{more} ({len(ready)} unblocked left{blocked})"
    elif waiting:
        outlook = f"nothing else is unblocked yet ({count(waiting, 'task')} waiting)"
    else:
        outlook = "the last task"
    name = (f"{short(task.id)} {one_line(task.title)}", "bold")
    return [Line(("▸ ", "cyan"), name, (f"  {outlook}", "dim"), hang=2)]


def spanish(task: Task, ready: list[str], waiting: int) -> list[Line]:
    """Announce `task` in Spanish. The arguments are those of `english`."""
    name = f"{short(task.id)}/{one_line(task.title)}"
    opening = f"Vale, estoy trabajando en {name}. He mandado a hacer {name}."
    if ready:
        counts = f"{min(len(ready), MOST_IDS)} siguientes, {len(ready)} quedan"
        return [Line(f"{opening} Lo siguiente son: {_first_ids(ready)} ({counts}).")]
    last = Line(f"{opening} Ya se está procesando el último.")
    # The wording above is fixed, and by itself would hide the tasks that are not yet unblocked.
    blocked = Line((f"  Tareas a la espera de sus dependencias: {waiting}.", "dim"))
    return [last, blocked] if waiting else [last]


def _first_ids(ready: list[str]) -> str:
    return ", ".join(map(short, ready[:MOST_IDS]))
