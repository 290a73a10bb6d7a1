import shutil
import sys
from collections.abc import Iterator

import click

from treadle import settings
from treadle.commands import init as init_command
from treadle.commands import install
from treadle.config import loop
from treadle.config.options import FILE
from treadle.core.errors import TreadleError
from treadle.core.policy import Policy
from treadle.core.text import join_names, one_line
from treadle.store.project import Project
from treadle.views.screen import Line, Screen
from treadle.wiring.sources import source_for

_GRADE = "Have a second agent grade every task against a rubric (one more agent call each)?"
_LEFT = {
    "present": f"{loop.FILE} already exists, and is used as it is.",
    "foreign": f"{loop.FILE} is not a rubric configuration, so .loop/ was left alone."
    " To have tasks graded, pass --rubric default.",
}


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Take the proposals without asking.")
@click.option(
    "--rubrics/--no-rubrics",
    default=None,
    help="Set up .loop/, so that a second agent grades every task. Default: on.",
)
@click.option(
    "--skills",
    is_flag=True,
    help="Also install skills for Claude Code, Codex and OpenCode, and a Stop hook.",
)
def init(yes: bool, rubrics: bool | None, skills: bool) -> None:
    """Set up this repository's backlog, gates, rubrics and memory.

    It writes treadle.toml and .loop/, and leaves the files that you have as they are.
    """
    project, screen = Project(), Screen(sys.stdout)
    chosen, configured = init_command.propose(project), init_command.is_configured(project)
    # What can be refused is read before anything is written.
    additions = init_command.additions(project, chosen) if configured else []
    if skills:
        install.prepare(project.root)
    asking = bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()) and not yes
    if asking and not configured:
        _ask(project, chosen)
    if rubrics is None:
        # Adding skills to a project that does without a verifier must not turn one on.
        rubrics = chosen.loop == "absent" and not (skills and configured)
        rubrics = rubrics and (not asking or click.confirm(_GRADE, True))
    screen.show(
        *(_saved(project, chosen) if init_command.save(project, chosen) else _kept(additions))
    )
    if chosen.loop != "absent":
        screen.show(Line(_LEFT[chosen.loop], hang=2))
    elif rubrics:
        screen.show(*_graded(init_command.save_rubrics(project)))
    if skills:
        screen.show(*_installed(install.install(project.root)))
    if not configured:
        screen.show(_next(project, chosen))


def _ask(project: Project, chosen: init_command.Setup) -> None:
    if "source" not in chosen.inherited:
        _ask_source(project, chosen)
    if "gates" not in chosen.inherited:
        _ask_gates(chosen)
    if "commit" not in chosen.inherited:
        chosen.commit = click.confirm("Commit after each task?", True)


def _ask_source(project: Project, chosen: init_command.Setup) -> None:
    numbered = {str(number): name for number, name in enumerate(chosen.backlogs[:9], 1)}
    if numbered:
        click.echo("Backlogs found here:")
    for number, name in numbered.items():
        click.echo(f"  {number}. {one_line(name)}")

    def source(reply: str) -> str:
        name = numbered.get(reply) or (reply and settings.from_root(project, reply))
        try:
            if name:
                source_for(project.root, Policy(source=name)).read()
        except TreadleError as error:
            raise click.UsageError(one_line(str(error), 600)) from error
        return name

    question = "Backlog (a number or a path)" if numbered else "Backlog (a path; Enter for none)"
    default = "1" if numbered else ""
    chosen.source = click.prompt(question, default, value_proc=source, show_default=bool(default))


def _ask_gates(chosen: init_command.Setup) -> None:
    chosen.gates = [gate for gate in chosen.gates if click.confirm(f"Gate on `{gate}`?", True)]
    question = "A command that every task must pass (Enter for no more)"
    while gate := click.prompt(question, "", show_default=False).strip():
        chosen.gates.append(gate)


def _wrote(what: str) -> Line:
    return Line(("✓ ", "green"), "Wrote ", (one_line(what, 1000), "bold"))


def _row(label: str, value: str) -> Line:
    return Line((f"  {label:<11}", "dim"), one_line(value), hang=13)


def _saved(project: Project, chosen: init_command.Setup) -> Iterator[Line]:
    theirs = dict.fromkeys(chosen.inherited, f"as in {loop.FILE}")
    no_source = theirs.get("source", 'none found; write "- [ ] A task" lines in TODO.md')
    no_gate = theirs.get("gates", "none, so no command will check the work")
    yield _wrote(str(project.root / FILE))
    yield _row("backlog", chosen.source or no_source)
    yield from (_row("also found", name) for name in chosen.backlogs[:5] if name != chosen.source)
    yield from (_row("gate", gate) for gate in chosen.gates or [no_gate])
    yield _row("commits", "one per task" if chosen.commit else "none")


def _kept(additions: list[str]) -> Iterator[Line]:
    yield Line(f"{FILE} already exists, and was left as it is.")
    if additions:
        yield Line("You could add, at its top:")
        yield from (Line((f"  {line}", "cyan")) for line in additions)


def _graded(rubrics: dict[str, list[str]]) -> Iterator[Line]:
    yield _wrote(".loop/")
    for name, globs in rubrics.items():
        yield _row("rubric", f".loop/rubrics/{name}.md, for {join_names(globs, 4)}")
    yield _row("memory", ".loop/memory/, for lessons from failures")
    yield _row("verifier", "on: a second agent grades every task. --no-verifier skips it for a run")


def _installed(done: install.Installation) -> Iterator[Line]:
    yield _wrote("the skills and the hook") if done.writes else Line("The skills need no update.")
    yield _row("skills", ", ".join(install.SKILLS))
    yield _row("in", " and ".join(install.FOLDERS))
    yield from (_row("kept yours", name) for name in done.kept)
    yield _row("Stop hook", f"{install.HOOK}, in {install.SETTINGS}")
    if not shutil.which("treadle"):
        yield Line(("! ", "yellow"), "They call treadle, which is not on PATH. Put it there.")


def _next(project: Project, chosen: init_command.Setup) -> Line:
    first = "" if project.in_git else "git init, "
    run = "treadle run" if chosen.source or "source" in chosen.inherited else "treadle run TODO.md"
    return Line("Next: ", (f"{first}treadle doctor", "cyan"), ", then ", (run, "cyan"))
