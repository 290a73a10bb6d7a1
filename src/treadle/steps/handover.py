"""A skill's output reaches the next skill in a file, because it is too large for the journal."""

from treadle.core.text import replace_undecodable
from treadle.steps.context import StepContext
from treadle.steps.names import slug
from treadle.system.files import write_atomically


def save(context: StepContext, text: str, suffix: str = "input") -> str:
    """Write the text to the run's folder, and return the file's name."""
    active = context.active
    parts = (
        slug(context.task.id),
        active.attempt_number,
        active.skills.iterations,
        slug(active.step),
    )
    name = ".".join(map(str, (*parts, suffix)))
    write_atomically(context.services.logs / name, replace_undecodable(text).encode())
    return name


def read(context: StepContext) -> str:
    """Return what the previous step has handed over, if anything."""
    name = context.active.skills.handover
    return (context.services.logs / name).read_text(encoding="utf-8") if name else ""
