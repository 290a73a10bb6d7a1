import pytest

from treadle.core.model import Task
from treadle.core.plan import Plan, natural_sort_key
from treadle.core.policy import Policy


def test_rank_is_priority_then_unlocks_then_criteria_then_id_with_notes_last():
    tasks = [
        Task("1", "A note", vague=True, priority=(0,)),
        Task("10", "Plain", priority=(1,)),
        Task("2", "Plain", priority=(1,)),
        Task("30", "With criteria", acceptance=("x",), priority=(1,)),
        Task("40", "Unlocks", priority=(1,)),
        Task("50", "Urgent", priority=(0,)),
        Task("60", "Later", blocked_by=("40",), priority=(1,)),
    ]
    assert Plan(tasks, (), Policy()).forecast(()) == ["50", "40", "30", "2", "10", "60", "1"]


def test_a_parent_is_never_worked_passes_on_its_blockers_and_finishes_with_its_children():
    tasks = [
        Task("after", "After", blocked_by=("epic",)),
        Task("epic", "Epic", children=("a", "b", "c"), blocked_by=("first", "a")),
        Task("a", "A", blocked_by=("epic",)),
        Task("b", "B"),
        Task("c", "C", status="held"),
        Task("first", "First"),
    ]
    assert Plan(tasks, (), Policy(order="listed")).forecast(()) == ["first", "a", "b", "after"]


def test_natural_order_copes_with_padding_and_huge_numbers():
    names = ["T10", "t2", "T033b", "T033", "9" * 5000, "1.10", "1.2"]
    assert sorted(names, key=natural_sort_key) == [
        "1.2",
        "1.10",
        "9" * 5000,
        "t2",
        "T10",
        "T033",
        "T033b",
    ]


@pytest.mark.parametrize(
    ("task", "is_held"),
    [
        (Task("1", "Ideas: maybe think about caching"), True),
        (Task("1", "Random thoughts"), True),
        (Task("1", "Maybe a new logo?"), True),
        (Task("1", "Note: we could drop the cache"), True),
        (Task("1", "Quizás añadir una caché"), True),
        (Task("1", "caching", "Perhaps cache things", vague=True), True),
        (Task("1", "Idea: a cache", acceptance=("A second call makes no query",)), False),
        (Task("1", "Look into caching at some point"), True),
        (Task("1", "Ideas: add a DELETE /ideas/:id endpoint"), False),
        (Task("1", "Maybe monad: add flatMap"), False),
        (Task("1", "Possibly a null pointer in the parser, fix it"), False),
        (Task("1", "Notes: add tags"), False),
        (Task("1", "Ideas page shows the wrong date"), False),
        (Task("1", "Investigate the slow query", vague=True), False),
        (Task("1", "Fix the cache", "Maybe it is the key."), False),
    ],
)
def test_a_vague_note_is_held_until_it_is_selected(task, is_held):
    plan = Plan([task], (), Policy(hold_vague_notes=True))
    assert ("vague note" in plan.held.get("1", ""), not plan.ready(())) == (is_held, is_held)
    assert Plan([task], (), Policy(hold_vague_notes=True, only=("1",))).ready(()) == ["1"]
