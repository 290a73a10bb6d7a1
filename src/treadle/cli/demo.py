"""This module defines `treadle demo`."""

import shlex
import sys
import time

import click

from treadle.cli.starting import Terminal
from treadle.commands.demo.run import ASKING_TASK, Demo
from treadle.core.records import RunReport
from treadle.views.screen import Line, Screen

PAUSE_SECONDS = 0.6
"""On a terminal, the scripted worker pauses after each action so that it can be read."""
READING_PAUSES = 5
"""The question and its answer stay in view for this many of those pauses."""
_SCRIPTED_INTRODUCTION = (
    "A scripted worker and verifier stand in for the agents, so no key or network is needed. "
    "The gate, the retries and the commits are real. For a real agent: treadle demo --agent claude"
)


@click.command()
@click.option("--agent", metavar="NAME[:MODEL]", help="Use this agent instead of the scripted one.")
def demo(agent: str | None) -> int:
    """Watch Treadle work on a sample project in a temporary folder."""
    screen, sample = Screen(sys.stdout), Demo(agent)
    if sample.scripted:
        introduction = _SCRIPTED_INTRODUCTION
    else:
        introduction = f"{agent} does the work, and your account pays for it."
    screen.show(
        Line(("Treadle demo", "bold"), ": a bill splitter with four tasks to do.", hang=0),
        Line(introduction, hang=0),
        Line(),
    )
    terminal, pause = Terminal(as_json=False), PAUSE_SECONDS if screen.terminal else 0
    report = sample.run(terminal, pause)
    if sample.waits_for_answer(report):
        screen.show(
            Line(),
            Line("In the morning, you answer the question and run again.", hang=0),
            Line((f'$ treadle answer {ASKING_TASK} "{sample.answer}"', "bold"), hang=2),
            Line(("$ treadle run", "bold")),
            Line(),
        )
        time.sleep(READING_PAUSES * pause)
        sample.give_answer()
        report = sample.run(terminal, pause)
    went_well = sample.went_well(report)
    screen.show(
        *_last_verdict(report),
        Line(),
        Line(("$ git log --oneline", "bold")),
        *(Line((commit, "yellow"), f" {subject}") for commit, subject in sample.log()),
        Line(),
        Line(_conclusion(scripted=sample.scripted, went_well=went_well), hang=0),
        Line("You can look through the project, and delete it afterwards:"),
        Line((f"  cd {shlex.quote(str(sample.root))}", "cyan")),
    )
    if went_well:
        return 0
    return report.exit_code or 1


def _last_verdict(report: RunReport) -> list[Line]:
    """Return the verdict on the last task that was graded, as an example of grading."""
    for task in reversed(report.tasks):
        if task.grading:
            verdict = task.grading.partition("## Verdict")[2].strip()
            return [Line(), Line((f"The last verdict on {task.id}", "bold")), Line(verdict)]
    return []


def _conclusion(*, scripted: bool, went_well: bool) -> tuple[str, str]:
    """Return the closing sentence and its colour."""
    if not went_well:
        return "The demo did not go as planned. The report above says why.", "red"
    if not scripted:
        return "Every task is committed.", "green"
    return (
        "As scripted, the gate rejected T2 once, the verifier rejected T4 once, "
        "and T3 went on once its question was answered.",
        "green",
    )
