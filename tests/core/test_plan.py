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
