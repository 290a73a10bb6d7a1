"""The process of a background run."""

from pathlib import Path

import click

from treadle.cli.driving import stay
from treadle.core.errors import TreadleError
from treadle.core.events import AnyEvent, Opened, Scheduled
from treadle.core.state import State
from treadle.core.text import inert
from treadle.ports import Observer
from treadle.runs.detach import Answer, LaunchRequest
from treadle.store.project import Project


class _Messenger(Observer):
    """Lets the starting command go, with what it should know, once the run is open."""

    def __init__(self, launch: LaunchRequest) -> None:
        self._launch = launch
        self._notices: list[str] = []

    def notice(self, text: str) -> None:
        self._notices.append(inert(text))

    def event(self, state: State, event: AnyEvent) -> None:
        if isinstance(event, Opened | Scheduled):
            self._launch.answer(Answer(state.run_id, self._notices))


@click.command(hidden=True)
@click.argument("order", type=click.Path(path_type=Path))
def host(order: Path) -> int:
    launch = LaunchRequest(order)
    try:
        return stay(Project(), launch.request, _Messenger(launch))
    except TreadleError as error:
        launch.answer(Answer(error=inert(str(error)), exit_code=error.exit_code))
        raise
