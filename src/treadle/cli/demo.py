import shlex
import sys

import click

from treadle.cli.starting import Terminal
from treadle.commands.demo.run import Demo
from treadle.views.screen import Line, Screen

PAUSE_SECONDS = 0.6
SCRIPTED = (
    "A scripted worker and verifier stand in for the agents, so no key or network is needed. "
    "The gate, the retries and the commits are real. For a real agent: treadle demo --agent claude"
)


@click.command()
@click.option("--agent", metavar="NAME[:MODEL]", help="A real agent, instead of the scripted one.")
def demo(agent: str | None) -> int:
    """See it work on a sample project, in a temporary folder."""
    screen, sample = Screen(sys.stdout), Demo(agent)
    who = SCRIPTED if sample.scripted else f"{agent} does the work, on your account."
    screen.show(
        Line(("Treadle demo", "bold"), ": a bill splitter with four tasks to do.", hang=0),
        Line(who, hang=0),
        Line(),
    )
    report = sample.run(Terminal(as_json=False), PAUSE_SECONDS if screen.terminal else 0)
    for task in [task for task in report.tasks if task.grading][-1:]:
        verdict = (task.grading or "").partition("## Verdict")[2].strip()
        screen.show(Line(), Line((f"The last verdict on {task.id}", "bold")), Line(verdict))
    well = sample.went_well(report)
    if not well:
        verdict = "The demo did not go as planned. The report above says why."
    elif sample.scripted:
        verdict = "As scripted: the gate sent T2 back, the verifier T4, and T3 needs a person."
    else:
        verdict = "Every task that could be done is committed."
    screen.show(
        Line(),
        Line(("$ git log --oneline", "bold")),
        *(Line((commit, "yellow"), f" {subject}") for commit, subject in sample.log()),
        Line(),
        Line((verdict, "green" if well else "red"), hang=0),
        Line("The project is yours to look at, and to delete:"),
        Line((f"  cd {shlex.quote(str(sample.root))}", "cyan")),
    )
    return 0 if well else report.exit_code or 1
