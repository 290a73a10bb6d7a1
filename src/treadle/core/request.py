"""A request holds all that it takes to start or resume a run, in this process or in another."""

from msgspec import Struct

from treadle.core.flow import Flow
from treadle.core.policy import Policy


class Request(Struct, frozen=True):
    kind: str
    """This names the command that made the request. A run is only resumed by the same command."""
    policy: Policy
    flow: Flow
    run_id: str = ""
    """This run is resumed. By default it is the latest of this kind and source, if that can be."""
    due: float | None = None
    """The run does not start before this time."""
    answer: str | None = None
    """This is a person's answer to the task that waits for one."""
    notes: tuple[str, ...] = ()
    """These warnings are shown at the start and in the report."""
    anew: bool = False
    """A new run is started even if an earlier one could be resumed."""
