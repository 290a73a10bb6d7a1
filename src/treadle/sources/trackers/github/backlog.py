"""A repository's open issues, and whatever they wait for, as a backlog."""

import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from treadle.core.model import Backlog, Task
from treadle.core.plan import natural
from treadle.sources.limits import check_count
from treadle.sources.trackers import Setting
from treadle.sources.trackers.github.api import PAGE, Api, Unreachable
from treadle.sources.trackers.github.authors import Authors
from treadle.sources.trackers.github.issues import Issue, Text, as_task, read_text

HIDDEN = "an issue that this login cannot see"
_ID = re.compile(r"(?:(\w[\w-]*/[\w.-]+)#)?([0-9]+)", re.A)


class BacklogReader:
    """An id is `N` here and `OWNER/REPO#N` elsewhere.

    A reading with nothing new costs one conditional request for each page of open issues, and one
    for each open issue of another repository that they refer to.
    """

    def __init__(self, api: Api, repository: str, setting: Setting) -> None:
        self._api = api
        self._repository = repository
        self._authors = Authors(api, repository)
        self._own_names = {repository.lower()}
        self._only = set(setting.only)
        self._labels = {label.casefold() for label in setting.labels}
        self._known: dict[str, Issue | None] = {}
        self._fresh: set[str] = set()
        self._links: dict[tuple[str, str], tuple[Issue, list[str]]] = {}
        self._listed: set[str] = set()
        self._recent: list[Issue] = []
        self._in_doubt: dict[str, str] = {}

    def read(self) -> Backlog:
        found = self._api.pages(f"repos/{self._repository}/issues?state=open", list[Issue])
        check_count(len(found), f"github:{self._repository}")
        # A renamed repository still answers to its old name.
        self._own_names.update(issue.repository.lower() for issue in found)
        if found and not self._listed:
            self._recent = self._recently_closed()
        self._fresh = set()
        for issue in found:
            self._note(issue)
        self._listed |= self._fresh | set(filter(str.isdecimal, self._only))
        issues = {own: it for own in sorted(self._listed) if (it := self._plain_issue(own))}
        closed_children = {
            own: issue
            for issue in self._recent
            if (own := self._id(f"{issue.repository}#{issue.number}")) not in self._listed
            and not issue.pull_request
            and self._listed & set(map(self._id, read_text(issue).parents))
        }
        self._look_up_authors(issues | closed_children)
        for own, issue in closed_children.items():
            if self._authors.is_insider(issue):
                self._listed.add(self._note(issue))
                issues[own] = issue
        blockers: dict[str, list[str]] = defaultdict(list)
        children: dict[str, list[str]] = defaultdict(list)
        for own, issue in list(issues.items()):
            if issue.state == "open":
                self._relate(own, issue, blockers, children)
            for parent in self._parents(issue):
                children[parent].append(own)
        for names in (*blockers.values(), *children.values()):
            issues |= {name: other for name in names if (other := self._issue(name))}
        tasks = tuple(
            self._task(own, issues[own], blockers[own], children[own])
            for own in sorted(issues, key=natural)
        )
        return Backlog("github", tasks, self._authors.warnings(), self._authors.errors())

    def _look_up_authors(self, issues: dict[str, Issue]) -> None:
        """Ask only where the answer can change what is worked."""
        related = self._related_to_selection(issues)
        asked = {
            own: issue
            for own, issue in issues.items()
            if own in related and not self._moved(issue) and self._author_matters(own, issue)
        }
        self._authors.look_up(asked.values())
        self._in_doubt = {}
        for own, issue in asked.items():
            if failure := self._authors.failure(issue):
                self._in_doubt[own] = failure
                # Without the answer, a parent could be worked instead of its children.
                for other in self._named_family(issue):
                    self._in_doubt.setdefault(other, f"{own} names it, and {failure}")

    def _author_matters(self, own: str, issue: Issue) -> bool:
        if issue.state != "open":
            return bool(read_text(issue).parents)
        if not self._selected(own, issue) or self._named_family(issue):
            return True
        # Its sub-issues would inherit the blockers that its text names.
        return bool(issue.parts.total and read_text(issue).blockers)

    def _related_to_selection(self, issues: dict[str, Issue]) -> set[str]:
        """Return what is selected, with its family and blockers, whoever has named them."""
        if not (self._only or self._labels):
            return set(issues)
        links: dict[str, list[str]] = defaultdict(list)
        for own, issue in issues.items():
            process_tree = self._named_family(issue)
            if issue.state == "open":
                process_tree += self._linked(own, issue, "sub_issues")
                links[own] += self._linked(own, issue, "dependencies/blocked_by")
                links[own] += map(self._id, read_text(issue).blockers)
            links[own] += process_tree
            for other in process_tree:
                links[other].append(own)
        related: set[str] = set()
        due = [own for own, issue in issues.items() if self._selected(own, issue)]
        while due:
            if (own := due.pop()) not in related:
                related.add(own)
                due += links[own]
        return related

    def _named_family(self, issue: Issue) -> list[str]:
        text = read_text(issue)
        return [self._id(name) for name in (*text.parents, *text.children)]

    def _relate(
        self, own: str, issue: Issue, blockers: dict[str, list[str]], children: dict[str, list[str]]
    ) -> None:
        blockers[own] += (linked := self._linked(own, issue, "dependencies/blocked_by"))
        seen = sum(1 for name in linked if (it := self._issue(name)) and it.state == "open")
        blockers[own] += [HIDDEN] if seen < issue.waits.blocked_by else []
        children[own] += self._linked(own, issue, "sub_issues")
        text = self._text(own, issue)
        # Children inherit blockers, so an outsider's words count only where they touch no other.
        if not issue.parts.total or self._authors.is_insider(issue):
            blockers[own] += map(self._id, text.blockers)
        if text.children and self._authors.is_insider(issue):
            children[own] += filter(self._plain_issue, map(self._id, text.children))

    def _parents(self, issue: Issue) -> Iterator[str]:
        for parent in map(self._id, read_text(issue).parents):
            above = self._known.get(parent) if parent in self._listed else None
            if (
                above
                and above.state == "open"
                and all(map(self._authors.is_insider, (issue, above)))
            ):
                yield parent

    def _recently_closed(self) -> list[Issue]:
        """An issue whose children name it, and are all closed, would pass for work of its own."""
        query = f"state=closed&sort=updated&per_page={PAGE}"
        return self._api.get(f"repos/{self._repository}/issues?{query}", list[Issue])

    def _task(self, own: str, issue: Issue, blockers: list[str], children: list[str]) -> Task:
        task = replace(
            as_task(issue, own, self._text(own, issue).acceptance),
            blocked_by=tuple(dict.fromkeys(name for name in blockers if name != own)),
            children=tuple(dict.fromkeys(name for name in children if name != own)),
        )
        pull = issue.pull_request
        if issue.state != "open" and (not pull or pull.merged_at):
            return replace(task, status="done")
        if hold := self._hold(issue, task):
            return replace(task, status="held", hold_reason=hold)
        return task

    def _hold(self, issue: Issue, task: Task) -> str:
        if issue.pull_request:
            return "a pull request that is not merged"
        if not task.id.isdecimal():
            return "in another repository"
        if label := issue.holding_label:
            return f'labelled "{label}"'
        if doubt := self._in_doubt.get(task.id):
            return doubt
        if task.children:
            return ""
        author = issue.user.login if issue.user else "someone"
        unknown = self._authors.is_refused(issue)
        if not self._trusted(task.id, issue):
            who = "who is not an owner, member or collaborator"
            if unknown:
                who = "whose permission GitHub does not tell this login"
            elif not self._authors.is_answered(issue):
                who = "whom GitHub does not show as an owner, member or collaborator"
            advice = f"Read it, then select it with --only {task.id} or --label"
            return f"opened by {author}, {who}. {advice}"
        if unknown and read_text(issue).children:
            return (
                f"it lists other issues as its parts, but GitHub does not tell this login whether "
                f"{author} may do so. Select those issues instead"
            )
        return "an epic or plan with no tasks" if issue.is_epic else ""

    def _selected(self, own: str, issue: Issue) -> bool:
        labelled = any(label.name.casefold() in self._labels for label in issue.labels)
        return own in self._only or labelled

    def _trusted(self, own: str, issue: Issue) -> bool:
        return self._selected(own, issue) or self._authors.is_insider(issue)

    def _text(self, own: str, issue: Issue) -> Text:
        return read_text(issue) if self._trusted(own, issue) else Text()

    def _id(self, name: str) -> str:
        if not (parts := _ID.fullmatch(name)):
            return name
        return parts[2] if not parts[1] or parts[1].lower() in self._own_names else name.lower()

    def _note(self, issue: Issue) -> str:
        own = self._id(f"{issue.repository}#{issue.number}")
        self._known[own] = issue
        self._fresh.add(own)
        return own

    def _linked(self, own: str, issue: Issue, relation: str) -> list[str]:
        """An issue's counts change with its links, so they are asked for only when it changes."""
        blockers = issue.waits.total_blocked_by or issue.waits.blocked_by
        if not (issue.parts.total if relation == "sub_issues" else blockers):
            return []
        was, names = self._links.get((own, relation), (None, []))
        if was != issue:
            path = f"repos/{self._repository}/issues/{own}/{relation}"
            names = [self._note(other) for other in self._api.pages(path, list[Issue])]
            self._links[own, relation] = issue, names
        return names

    def _plain_issue(self, own: str) -> Issue | None:
        issue = self._issue(own)
        return None if issue and issue.pull_request else issue

    def _issue(self, own: str) -> Issue | None:
        """One that is closed or missing is asked for once: reopened, it is in the list again."""
        if not (parts := _ID.fullmatch(own)):
            return None
        known = self._known.get(own)
        if own not in self._known or (known and known.state == "open" and own not in self._fresh):
            path = f"repos/{parts[1] or self._repository}/issues/{parts[2]}"
            try:
                known = self._api.get(path, Issue)
            except Unreachable:
                known = None
            if known and not parts[1] and known.state == "open" and self._moved(known):
                known = None
            self._known[own] = known
            self._fresh.add(own)
        return known

    def _moved(self, issue: Issue) -> bool:
        return issue.repository.lower() not in self._own_names
