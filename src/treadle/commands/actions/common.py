"""The actions on jobs, runs and tasks share these parts."""

from pathlib import Path

from msgspec import Struct

from treadle.commands.start import start
from treadle.core.errors import TreadleError
from treadle.core.request import Request
from treadle.monitor.run_cache import find_run
from treadle.store.journal import Run
from treadle.store.project import Project

Reply = dict[str, object]


class Body(Struct, forbid_unknown_fields=True):
    """A request with a key that its struct lacks is refused. This one takes no arguments."""


class Outdated(TreadleError):
    """A request was made from a view that no longer holds. `facts` says what holds instead."""

    def __init__(self, message: str, remedy: str, **facts: object) -> None:
        super().__init__(message, remedy)
        self.facts = facts


def project_and_run(project: Project, run_id: str) -> tuple[Project, Run]:
    """Return the run with this id, and the project in which it was made."""
    run = find_run(project.journal.runs(None), run_id)
    if not Path(run.tree).is_dir():
        raise TreadleError(f"the folder {run.tree} is gone", "Restore the folder, and try again.")
    return project.of(run), run


def launch(project: Project, request: Request) -> Reply:
    reply = start(project, request, "detach").launch
    assert reply is not None
    return {"run_id": reply.run_id, "notices": reply.notices}
