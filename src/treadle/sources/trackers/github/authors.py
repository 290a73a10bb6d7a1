"""Whether an issue's author belongs to the project."""

from collections.abc import Iterable
from urllib.parse import quote

from msgspec import Struct

from treadle.core.errors import Busy, Interrupted, TreadleError
from treadle.core.text import some
from treadle.sources.trackers.github.api import Api, Refused
from treadle.sources.trackers.github.issues import Issue, Named

FEW_AUTHORS = 10
"""For up to this many, a request each costs no more than a large project's list of assignees."""
FAILURES_IN_A_ROW = 3
"""After this many, a reading asks about nobody else, since each request may take a minute."""


class _Permission(Struct):
    permission: str
    """GitHub gives `write` for a maintainer, and `read` for anybody if the repository is public."""


class Authors:
    """An Actions or App token sees an organization's private members as outsiders.

    So GitHub is asked for the permission of authors who look like outsiders.
    """

    def __init__(self, api: Api, repository: str) -> None:
        self._api = api
        self._repository = repository
        self._may_write: dict[str, bool] = {}
        self._refusal = ""
        self._failures: dict[str, str] = {}

    def look_up(self, issues: Iterable[Issue]) -> None:
        """Answers are remembered. A failure that may pass lasts only until the next call."""
        self._failures = {}
        # A refusal is about the token, so it would be the same for every other author.
        if self._refusal:
            return
        logins = {_login(issue) for issue in issues if not self.is_insider(issue)}
        logins -= {"", *self._may_write}
        if len(logins) > FEW_AUTHORS:
            self._rule_out(logins)
        in_a_row: list[str] = []
        for login in sorted(logins - self._may_write.keys()):
            if len(in_a_row) >= FAILURES_IN_A_ROW:
                self._failures[login] = in_a_row[-1]
            elif failure := self._ask(login):
                self._failures[login] = failure
                in_a_row.append(failure)
            elif self._refusal:
                return
            else:
                in_a_row = []

    def is_insider(self, issue: Issue) -> bool:
        shown = issue.author_association in ("OWNER", "MEMBER", "COLLABORATOR")
        return shown or self._may_write.get(_login(issue), False)

    def is_answered(self, issue: Issue) -> bool:
        return self.is_insider(issue) or not _login(issue) or _login(issue) in self._may_write

    def is_refused(self, issue: Issue) -> bool:
        """Tell whether GitHub's refusal has left the author's permission open."""
        return bool(self._refusal) and not self.is_answered(issue)

    def failure(self, issue: Issue) -> str:
        """Return why the last look-up of the issue's author failed, if it did."""
        why = self._failures.get(_login(issue))
        return f"the permission of {_login(issue)} could not be looked up: {why}" if why else ""

    def warnings(self) -> tuple[str, ...]:
        if self._refusal:
            return (
                f"{self._refusal}. So the organization's private members count as outsiders. "
                "To have their issues worked, use a token that may read permissions.",
            )
        return ()

    def errors(self) -> tuple[str, ...]:
        """Return the failures that may pass. With one, the backlog cannot count as finished."""
        if self._failures:
            return (
                f"{next(iter(self._failures.values()))}. So the issues of "
                f"{some(list(self._failures))} are held until GitHub answers.",
            )
        return ()

    def _rule_out(self, logins: set[str]) -> None:
        """Whoever may write can be assigned issues, so everybody else is an outsider.

        The list of collaborators will not do: for an Actions token it lacks the members of teams.
        """
        try:
            assignees = self._api.pages(f"repos/{self._repository}/assignees", list[Named])
        except (Busy, Interrupted):
            raise
        except TreadleError:
            return  # Each author is asked about instead.
        self._may_write |= dict.fromkeys(logins - {each.login for each in assignees}, False)

    def _ask(self, login: str) -> str:
        """Return the message of a failure that may pass."""
        path = f"repos/{self._repository}/collaborators/{quote(login, safe='')}/permission"
        try:
            permission = self._api.get(path, _Permission).permission
            self._may_write[login] = permission in ("admin", "write")
        except Refused as refusal:
            if refusal.status == 403:
                self._refusal = refusal.message
            else:  # The author is a bot, or the account is gone.
                self._may_write[login] = False
        except (Busy, Interrupted):
            raise
        except TreadleError as error:
            return error.message
        return ""


def _login(issue: Issue) -> str:
    return issue.user.login if issue.user else ""
