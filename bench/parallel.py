"""These measures show how much sooner several workers finish than one, with a slow gate too."""

from collections.abc import Iterator
from functools import partial

from bench.measure import RUN, Row, medians, on_temporal, repo

TASKS = 24
WORK = "sleep 2"
SLOW_GATE = "sleep 2"
# Of each eight tasks, two take the same name at first. Each passes alone, and the later one fails.
CLASHING_WORK = f"""{WORK}
if [ $TREADLE_ATTEMPT != 1 ]; then rm name-*-$TREADLE_TASK_ID
elif [ $((TREADLE_TASK_ID % 4)) = 0 ]; then
    touch name-$(((TREADLE_TASK_ID - 1) / 8))-$TREADLE_TASK_ID
fi"""
CLASH_GATE = f'{SLOW_GATE}; test -z "$(ls | grep ^name- | cut -d- -f2 | uniq -d)"'


def _locally(work: str, gate: str, workers: int) -> float:
    with repo(TASKS) as made:
        took, _ = made.run([*RUN, "--gate", gate, "--workers", str(workers)], AGENT_ALSO=work)
        assert made.commits() == TASKS
    return took


def _on_temporal(workers: int) -> float:
    with repo(TASKS) as made, on_temporal(made, workers, AGENT_ALSO=WORK) as args:
        took, _ = made.run([*RUN, "--gate", SLOW_GATE, *args])
        made.run(["git", "pull", "-q", "../remote.git", "HEAD"])
        assert made.commits() == TASKS
    return took


def _row(case: str, workers: int, one: float, several: float, least: float | None) -> Row:
    name = f"{TASKS} tasks of 2 s, {case}: {workers} workers, × sooner than one"
    return name, one / several, least and -least, f"{several:.1f} s against {one:.1f} s"


def parallel() -> Iterator[Row]:
    for case, work, gate, targets in (
        ("a gate of 2 s", WORK, SLOW_GATE, {4: None, 8: 5}),
        ("a gate of 2 s, one in eight failing in combination", CLASHING_WORK, CLASH_GATE, {8: 3}),
        ("a gate that takes no time", WORK, "true", {8: 6}),
    ):
        one = _locally(work, gate, 1)
        for workers, least in targets.items():
            (several,) = medians(3, partial(_locally, work, gate, workers))
            yield _row(case, workers, one, several, least)


def cluster() -> Iterator[Row]:
    one, four = _on_temporal(1), *medians(3, partial(_on_temporal, 4))
    yield _row("a gate of 2 s, on Temporal", 4, one, four, 2.8)
