"""This module decides whether numbered headings are the tasks, or the boxes under them are.

No rule here may depend on whether a task is done, or a mark would change how the file is read.
"""

from treadle.sources.formats.markdown.checklist import Item
from treadle.sources.formats.markdown.dialects import NumberedHeadings
from treadle.sources.formats.markdown.readings import Readings, is_step_or_check


def headings_are_the_tasks(readings: Readings, numbered: NumberedHeadings, is_list: bool) -> bool:
    """`is_list` says that the file is named like TODO.md, so that its boxes are usually work."""
    most_have_a_summary_box = len(readings.summary_boxes) * 2 >= len(numbered.parts)
    if most_have_a_summary_box:
        return False
    inside = readings.items_inside
    independent = [item for item in readings.items if not is_step_or_check(item)]
    if numbered.dialect.boxes == "tasks":
        return not inside
    if is_list:
        names_tasks = numbered.noun.lower() in ("task", "story") and len(numbered.parts) > 1
        return not independent or (names_tasks and len(inside) == len(readings.items))
    if numbered.dialect.boxes == "steps":
        most_are_inside = len(inside) * 2 >= len(readings.items)
        return most_are_inside or len(numbered.parts) > 1
    return not _are_the_work(independent, readings, len(numbered.parts))


def _are_the_work(independent: list[Item], readings: Readings, phases: int) -> bool:
    """Tell whether the boxes that stand on their own are more than a few among the phases."""
    with_boxes = {readings.part_by_line.get(item.line.number) for item in independent} - {None}
    are_widespread = len(with_boxes) * 2 >= phases or len(independent) >= phases
    lines = (readings.outline.lines[number - 1] for number in readings.part_by_line)
    criteria = sum(1 for line in lines if line.box is not None) - len(independent)
    are_far_outnumbered = criteria > 2 * len(independent)
    return are_widespread and not are_far_outnumbered
