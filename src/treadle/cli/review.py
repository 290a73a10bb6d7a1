"""This module defines `treadle review`, which asks for a decision on each thing that waits."""

import shlex
import sys

import click

from treadle.cli import options, starting
from treadle.commands.decide import HasDependants
from treadle.commands.review import Entry, Review
from treadle.core.errors import TreadleError
from treadle.core.request import Request
from treadle.core.text import count, join_names, one_line
from treadle.store.project import Project
from treadle.views.keyboard import Keyboard, keyboard
from treadle.views.review import ItemView, menu, overview
from treadle.views.screen import Line, Screen


@click.command()
@click.option("--since", metavar="REF", help="Offer only the commits after this one, however old.")
@options.as_json
def review(since: str | None, as_json: bool) -> int:
    """Step through new commits, questions and failures.

    One key decides on each, and every decision is recorded at once. With --json, the command only
    lists what waits, and needs no terminal.
    """
    project, screen = Project(), Screen(sys.stdout)
    if as_json:
        screen.show_json(Review(project, since).listing())
        return 0
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout)):
        raise TreadleError(
            "treadle review needs a terminal",
            "To list what waits: treadle review --json, or treadle status --since REF. "
            "To decide: treadle answer, redo, undo, retry or skip.",
        )
    with keyboard(screen) as keys:
        dialogue = _Dialogue(project, Review(project, since), screen, keys)
        try:
            dialogue.step_through()
            request = dialogue.offer_run()
        except (KeyboardInterrupt, EOFError) as error:
            screen.show(Line(), Line("The review has ended. Your decisions are recorded.", hang=0))
            return 130 if isinstance(error, KeyboardInterrupt) else 0
    return starting.start(project, request, None, False) if request else 0


class _Dialogue:
    """The method for a key returns what it did, or nothing if the person has changed their mind."""

    def __init__(self, project: Project, review: Review, screen: Screen, keys: Keyboard) -> None:
        self._project, self._review, self._screen, self._keys = project, review, screen, keys

    def _say(self, text: str, style: str = "") -> None:
        rows = self._project.secrets.mask(text).split("\n")
        self._screen.show(*(Line((row, style), hang=2) for row in rows))

    def step_through(self) -> None:
        review = self._review
        review.begin()
        for warning in review.warnings:
            self._say(warning, "yellow")
        if review.older_commits:
            older = count(review.older_commits, "older commit")
            self._say(f"This leaves out {older}. To see them: treadle review --since REF", "dim")
        if not review.entries:
            self._say("Nothing waits for a review.")
            return
        self._say(f"To review: {overview(review.listing().items)}.", "bold")
        seen: set[str] = set()
        while waiting := [entry for entry in review.entries if entry.name not in seen]:
            if not self._visit(waiting[0], f"{len(seen) + 1} of {len(seen) + len(waiting)}"):
                break
            seen.add(waiting[0].name)
        review.refresh()
        left = overview(review.listing().items)
        self._say(f"\nLeft for later: {left}." if left else "\nEverything is reviewed.", "bold")

    def _visit(self, entry: Entry, position: str) -> bool:
        """Stay on the entry until it is decided or left. Return False if the person quits."""
        view = ItemView(self._screen, entry.item, self._review.diff(entry), position)
        self._screen.write(view.brief())
        if entry.item.kind == "commit":
            keys = {"a": "accept", "r": "redo", "u": "undo"}
        else:
            keep = {"k": "retry from shelf"} if entry.item.task.shelf else {}
            keys = {"a": "answer", "r": "retry", **keep, "s": "skip task"}
        keys |= {"d": "details", "l": "later", "q": "quit"}
        while True:
            key = self._keys.key(menu(keys), keys)
            if key in "lq":
                return key == "l"
            if key == "d":
                click.echo_via_pager(view.whole())
                continue
            try:
                if result := self._decide(entry, key):
                    self._say(result, "green")
                    return True
                self._say("Nothing was changed.", "dim")
            except TreadleError as error:
                self._say(f"error: {error}", "red")

    def _decide(self, entry: Entry, key: str) -> str:
        name = one_line(entry.item.task.id)
        match entry.item.kind, key:
            case "commit", "a":
                self._review.accept(entry)
                return f"Accepted {name}."
            case "commit", "r":
                if text := self._ask("What should be corrected?"):
                    self._review.redo(entry, text)
                return f"Sent {name} back for a correction." if text else ""
            case "commit", _:
                return self._undo(entry, name)
            case _, "a":
                if text := self._ask("What is your answer?"):
                    self._review.answer(entry, text)
                return f"Answered {name}." if text else ""
            case _, "s":
                return self._skip(entry, name)
            case _:
                self._review.retry(entry, keep=key == "k")
                return f"Reopened {name}."

    def _ask(self, question: str) -> str:
        self._say(f"{question} Enter sends it, and an empty line goes back.", "bold")
        return self._keys.text()

    def _confirm(self, question: str) -> bool:
        prompt = Line((question, "bold"), ("  [y] yes  [n] no", "bold cyan"), hang=0)
        return self._keys.key(prompt, ("y", "n", "q", "\x1b")) == "y"

    def _undo(self, entry: Entry, name: str) -> str:
        commits = count(len(entry.history.in_effect), "commit")
        if not self._confirm(f"Undo {name}, by reverting its {commits}?"):
            return ""
        try:
            undone = self._review.undo(entry, with_dependants=False)
        except HasDependants as error:
            names = one_line(", ".join(error.names), 2000)
            if not self._confirm(
                f"These completed tasks depend on {name}: {names}. Undo them too?"
            ):
                return ""
            undone = self._review.undo(entry, with_dependants=True)
        return "\n".join(
            f"Reverted {one_line(task.id)} in {task.reverted_by[:7]}."
            if task.reverted_by
            else f"The live run will revert {one_line(task.id)} before its next task."
            for task in undone
        )

    def _skip(self, entry: Entry, name: str) -> str:
        held_up = one_line(join_names(self._review.held_up_by_skip(entry), 20), 2000)
        if held_up and not self._confirm(f"These tasks wait for {name}: {held_up}. Skip it?"):
            return ""
        if self._review.skip(entry).outcome == "completed":
            return f"Gave up the correction of {name}. Its earlier work stays."
        return f"Skipped {name}."

    def offer_run(self) -> Request | None:
        """Say what becomes of the reopened tasks, and return the run that the person asks for."""
        request = None
        for source, argument, run, names in self._review.reopened():
            tasks = f"{count(len(names), 'reopened task')} of {one_line(source)}"
            if run is None:
                self._say(f"To work on the {tasks}: treadle run {shlex.quote(argument or source)}")
            elif self._review.is_live(run):
                self._say(f"Run {run.id} is at work, and will take up the {tasks}.")
            elif request:
                self._say(f"To start the run for the {tasks} afterwards: treadle review")
            elif self._confirm(f"Start the run for the {tasks}, with the options of the last run?"):
                request = self._review.request(run)
        return request
