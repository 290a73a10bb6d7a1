"""Measure Treadle against its targets: python -m bench [NAME ...].

docs/reference/performance.md has the method and the figures.
"""

import json
import os
import platform
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from bench.measure import FLOOR, RUN, Row, add_private_files, medians, repo
from bench.parallel import cluster, parallel
from bench.worktree import worktree

PEERS = Path(__file__).resolve().parent.parent / ".tools/peers/node_modules/.bin"


def per_task(argv: list[str], tasks: int, **shape: int) -> float:
    with repo(tasks, **shape) as made:
        seconds, _ = made.run(argv)
        assert made.commits() == tasks, f"{argv} made {made.commits()} commits of {tasks}"
    return seconds * 1000 / tasks


def floor(tasks: int, **shape: int) -> float:
    return per_task(["sh", "-c", FLOOR.format(tasks=tasks)], tasks, **shape)


@cache
def ratios(tasks: int, repeats: int) -> list[tuple[float, str]]:
    """Without and with --mark."""
    trials = (partial(per_task, argv, tasks) for argv in (RUN, [*RUN, "--mark"]))
    base, *ours = medians(repeats, partial(floor, tasks), *trials)
    return [(ms / base, f"{ms:.1f} ms against {base:.1f} ms") for ms in ours]


def overhead() -> Iterator[Row]:
    (plain, plain_ms), (marked, marked_ms) = ratios(200, 5)
    yield "Time per task, 200 tasks, × the floor", plain, 1.7, plain_ms
    yield "The same with --mark", marked, None, marked_ms


def growth() -> Iterator[Row]:
    for name, (small, _), (large, ms) in zip(
        ("", ", --mark"), ratios(200, 5), ratios(2000, 1), strict=True
    ):
        yield f"That ratio at 2,000 tasks{name}, × its value at 200", large / small, 1.5, ms


def large() -> Iterator[Row]:
    shape = {"files": 20_000, "dirty": True}
    base, ours = medians(3, partial(floor, 30, **shape), partial(per_task, RUN, 30, **shape))
    detail = f"{ours:.0f} ms against {base:.0f} ms"
    yield "20,000 files and the user's edits, × the floor", ours / base, 4, detail


def memory() -> Iterator[Row]:
    floods = {"in lines": "yes $(printf %079d 0)", "as one line": "tr '\\0' x < /dev/zero"}
    for name, flood in floods.items():
        with repo(1) as made:
            seconds, peak = made.run(RUN, AGENT_ALSO=f"{flood} | head -c 200000000; echo")
        yield f"Peak MB while the agent prints 200 MB {name}", peak, 80, f"{seconds:.1f} s"


def startup() -> Iterator[Row]:
    with repo(200) as made:
        made.run(RUN)
        commands = ([sys.executable, "-c", "pass"], ["treadle", "--version"], ["treadle", "status"])
        base, *ours = medians(
            21, *(lambda argv=argv: made.run(argv)[0] * 1000 for argv in commands)
        )
    for name, ms, most in zip(("--version", "status of 200 tasks"), ours, (6, 10), strict=True):
        yield f"{name}, × python -c pass", ms / base, most, f"{ms:.0f} ms against {base:.0f} ms"


def planning() -> Iterator[Row]:
    argv = ["treadle", "plan", "TODO.md"]
    with repo(1000, chain=True) as short, repo(10_000, chain=True) as long:
        base, ours = medians(5, lambda: short.run(argv)[0], lambda: long.run(argv)[0])
    yield "plan, a chain of 10,000, × 1,000", ours / base, 12, f"{ours:.2f} s against {base:.2f} s"


def job() -> Iterator[Row]:
    items = 1000
    loop = "while read -r item; do echo $item | /bin/sh -c 'cat >/dev/null'; done < items"
    with repo(0) as made:
        (made.root / "items").write_text("".join(f"Item {n}\n" for n in range(items)))
        made.run(["treadle", "jobs", "add", "j", "--runner", "cat >/dev/null", "--items", "items"])

        def ours() -> float:
            made.run(["treadle", "jobs", "reset", "j"])
            return made.run(["treadle", "jobs", "start", "j", "--foreground"])[0]

        base, took = medians(3, lambda: made.run(["sh", "-c", loop])[0], ours)
    yield (
        "A job of 1,000 items, × a shell loop",
        took / base,
        25,
        f"{took:.1f} s against {base:.1f} s",
    )


def sandbox() -> Iterator[Row]:
    """Each task starts two confined processes, which are its agent and its gate."""
    tasks = 50

    def per_process(files: int, *args: str) -> float:
        with repo(tasks, files=files) as made:
            add_private_files(made)
            seconds, _ = made.run([*RUN, "--gate", "true", *args])
            assert made.commits() == tasks
        return seconds * 1000 / tasks / 2

    for name, files, most, args in (
        ("500 files", 500, 30, ["--sandbox"]),
        ("500 files, with --allow-host", 500, None, ["--allow-host", "example.invalid"]),
        ("20,000 files", 20_000, None, ["--sandbox"]),
    ):
        trials = partial(per_process, files), partial(per_process, files, *args)
        base, ours = medians(7 if files < 1000 else 3, *trials)
        detail = f"{2 * ours:.0f} ms a task against {2 * base:.0f} ms"
        yield f"ms that the sandbox adds to a process, {name}", ours - base, most, detail


def peers() -> Iterator[Row]:
    """Other runners, from npm. Neither checks anything, and ralphy has the agent commit."""
    tasks = 200

    def peer(argv: list[str], also: str = "") -> float:
        stories = [
            {
                "id": f"US-{n}",
                "title": f"Task {n}",
                "description": "",
                "priority": 1,
                "passes": False,
            }
            for n in range(tasks)
        ]
        with repo(tasks) as made:
            (made.root / "prd.json").write_text(json.dumps({"name": "b", "userStories": stories}))
            (made.root / ".ralph-tui").mkdir()
            (made.root / ".ralph-tui/config.toml").write_text(
                "autoCommit = true\niterationDelay = 0\n"
            )
            path = f"{made.env['PATH']}{os.pathsep}{PEERS}"
            seconds, _ = made.run(argv, PATH=path, AGENT_ALSO=also)
            assert made.commits() >= tasks * 0.9, f"{argv[0]} made {made.commits()} commits"
        return seconds * 1000 / tasks

    ralphy = ["ralphy", "--prd", "TODO.md"]
    ralph_tui = ["ralph-tui", "run", "--prd", "prd.json", "--headless", "--no-setup"]
    base, *others = medians(
        3,
        partial(floor, tasks),
        partial(per_task, RUN, tasks),
        partial(peer, ralphy, "git add -A; git commit -qm task"),
        partial(peer, [*ralph_tui, "--agent", "claude", "--iterations", str(tasks)]),
    )
    for name, ms in zip(("Treadle", "ralphy", "ralph-tui"), others, strict=True):
        yield (
            f"{name}, 200 tasks, × the floor",
            ms / base,
            None,
            f"{ms:.1f} ms against {base:.1f} ms",
        )


USUAL = (
    overhead,
    growth,
    large,
    memory,
    startup,
    planning,
    job,
    parallel,
    cluster,
    worktree,
    sandbox,
)
MEASURES: dict[str, Callable[[], Iterator[Row]]] = {m.__name__: m for m in (*USUAL, peers)}


def main(names: list[str]) -> int:
    if unknown := set(names) - MEASURES.keys():
        sys.exit(f"no such measure: {', '.join(unknown)}. Choose from {', '.join(MEASURES)}")
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, ", end="")
    print(f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}\n")
    print("| Measure | Result | Target | From |\n|---|---|---|---|")
    missed = False
    for measure in [MEASURES[name] for name in names] or USUAL:
        for name, value, most, detail in measure():
            miss = most is not None and (value > most if most > 0 else value < -most)
            missed |= miss
            bound = most and f"at {'most' if most > 0 else 'least'} {abs(most):g}"
            target = f"{bound or ''}{': **missed**' * miss}"
            print(f"| {name} | {value:.2f} | {target} | {detail} |", flush=True)
    return missed


sys.exit(main(sys.argv[1:]))
