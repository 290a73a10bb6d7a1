"""Telling the user, through Apprise, that a run has ended, has paused, or needs them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from treadle.core.errors import TreadleError
from treadle.core.events import AnyEvent, Closed, Started
from treadle.core.flow import ESCALATE
from treadle.core.report import run_report
from treadle.core.state import State
from treadle.core.text import one_line
from treadle.ports import Observer
from treadle.system.secrets import Secrets

if TYPE_CHECKING:
    from apprise import Apprise

MOST_NAMED = 5


def connect(urls: Sequence[str]) -> "Apprise":
    try:
        import apprise
    except ImportError:
        raise TreadleError(
            "--notify needs Apprise", "Install Treadle with its extra: notify"
        ) from None
    services = apprise.Apprise()
    for url in urls:
        if not services.add(url):  # The rest of a URL may be a secret.
            raise TreadleError(
                f"--notify {one_line(url.partition('://')[0], 20)}://…: Apprise cannot read it",
                "For example: ntfy://TOPIC, or json://HOST/PATH for a webhook.",
            )
    return services


class Notifier(Observer):
    def __init__(self, urls: Sequence[str], view: Observer, secrets: Secrets) -> None:
        secrets.add_notification_urls(urls)
        self._secrets = secrets
        self._services = connect(urls)
        self._view = view

    def event(self, state: State, event: AnyEvent) -> None:
        if isinstance(event, Started) and event.step == ESCALATE:
            self._send(state, "needs you", [f"Task {event.task} has used its attempts."])
        elif isinstance(event, Closed):
            report = run_report(state, state.updated_at, alive=False)
            done = sum(task.outcome == "completed" for task in report.tasks)
            stuck = [task for task in report.tasks if task.outcome in ("failed", "blocked")]
            lines = [
                report.reason or "",
                f"{done} of {len(report.tasks)} completed.",
                *(f"{t.title[:80]}: {t.outcome}: {t.reason}" for t in stuck[:MOST_NAMED]),
            ]
            self._send(state, report.status, lines)

    def _send(self, state: State, standing: str, lines: list[str]) -> None:
        title = f"Treadle: {one_line(state.source_name, 80)}: {standing}"
        body = "\n".join(one_line(line, 400) for line in (*lines, f"Run {state.run_id}") if line)
        title, body = self._secrets.mask(title), self._secrets.mask(body)
        kind = {"done": "success", "incomplete": "failure"}.get(standing, "warning")
        # Said to be text, so that Apprise escapes it for services that take markup.
        if not self._services.notify(body, title, notify_type=kind, body_format="text"):
            self._view.notice("The notification could not be sent.")
