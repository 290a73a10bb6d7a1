"""Whether an issue's author belongs to the project."""

from urllib.parse import quote

from msgspec import Struct

from treadle.sources.trackers.github.api import Api, Refused
from treadle.sources.trackers.github.issues import Issue


class _Permission(Struct):
    permission: str
    """GitHub gives `write` for a maintainer, and `read` for anybody if the repository is public."""


class Authors:
    """An Actions or App token sees an organization's private members as outsiders.

    So GitHub is asked once for the permission of each author who looks like an outsider.
    """

    def __init__(self, api: Api, repository: str) -> None:
        self._api = api
        self._repository = repository
        self._may_write: dict[str, bool] = {}
        self._refusal = ""

    def is_insider(self, issue: Issue, *, ask: bool) -> bool:
        """Without `ask`, only the association that GitHub shows on the issue counts."""
        if issue.author_association in ("OWNER", "MEMBER", "COLLABORATOR"):
            return True
        if not (ask and issue.user and issue.user.login):
            return False
        # A refusal is about the token, so it would be the same for every other author.
        if issue.user.login not in self._may_write and not self._refusal:
            self._ask(issue.user.login)
        return self._may_write.get(issue.user.login, False)

    def is_unknown(self, issue: Issue) -> bool:
        """Tell whether GitHub's refusal has left the author's permission open."""
        return bool(self._refusal and issue.user and issue.user.login not in self._may_write)

    def warnings(self) -> tuple[str, ...]:
        if not self._refusal:
            return ()
        return (
            f"{self._refusal}. So the organization's private members count as outsiders. "
            "To have their issues worked, use a token that may read permissions.",
        )

    def _ask(self, login: str) -> None:
        """A failure that may pass is raised, so that no reading holds a member's issues for it."""
        path = f"repos/{self._repository}/collaborators/{quote(login, safe='')}/permission"
        try:
            self._may_write[login] = self._api.get(path, _Permission).permission in (
                "admin",
                "write",
            )
        except Refused as refusal:
            if refusal.status == 403:
                self._refusal = refusal.message
            else:  # The author is a bot, or the account is gone.
                self._may_write[login] = False
