"""Keeping the values of secret-looking variables out of text that other people read."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, structs

SHORTEST = 8
"""A shorter value would be found in ordinary text."""
SHORTEST_PART = 12
"""Cutting a text short may leave one end of a secret. An end of this length is masked too."""
ENV_FILES = (".env", ".env.local", ".env.development", ".env.test", ".env.production")

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|CONNECTION_?STRING|(?:TOKEN|KEY)S?(?:_|\d*$)"
    r"|(?:^|_)(?:PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT|BEARER|HEADERS)(?:_|$)|_PWD$",
    re.IGNORECASE,
)
# These name or locate a secret, and are none themselves.
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|TYPE|METHOD|MODE|PROVIDER|USER|USERNAME|HELPER)$|^GIT_CONFIG_KEY",
    re.IGNORECASE,
)
_PLAIN_WORD = re.compile(r"[a-z]{1,9}")
"""A development password such as "postgres" is also a word that reports need."""
_URL_PASSWORD = re.compile(r"(?<=://)([^\s/:@]{0,200}:)([^\s/@]{1,500})(?=@)")
_URL_START = re.compile(r"\w+://[^/]*/?")
_TEXT_FIELDS = frozenset(
    {
        *("reason", "detail", "last_error", "notes", "gaps", "doubts", "writeback", "title"),
        *("summary", "verification", "follow_up", "grading", "text", "unscorable", "command"),
    }
)

Record = TypeVar("Record", bound=Struct)


class Secrets:
    def __init__(self, variables: Iterable[tuple[str, str]] = ()) -> None:
        """Take the secret-looking ones among `variables`, which are names with their values."""
        self._names = {
            secret: name for name, value in variables for secret in _secrets_in(name, value)
        }

    @classmethod
    def of_project(cls, root: Path | None = None, notify: Iterable[str] = ()) -> "Secrets":
        """Return those of the environment, the project's .env files and the notification URLs."""
        urls = (("NOTIFY_WEBHOOK", url) for url in notify)
        return cls([*os.environ.items(), *(_env_files(root) if root else ()), *urls])

    def found_in(self, text: str) -> str:
        """Return the name of a variable whose whole value is in `text`, or nothing."""
        return next((name for secret, name in self._names.items() if secret in text), "")

    def mask(self, text: str) -> str:
        """Return `text` with each secret replaced by its variable's name in brackets."""
        spans = [
            (start, end, name)
            for secret, name in self._names.items()
            for start, end in _occurrences(secret, text)
        ]
        parts, done = [], 0
        for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                parts += [text[done:start], f"[{name}]"]
            done = max(done, end)
        text = "".join([*parts, text[done:]])
        return _URL_PASSWORD.sub(r"\1[password]", text) if "://" in text else text

    def masked(self, record: Record, keep: Collection[str] = ()) -> Record:
        """Return a result or a report with its prose masked. Ids, paths and `keep` stay."""
        changes = {}
        for name in record.__struct_fields__:
            if (value := getattr(record, name)) and name not in keep:
                changes[name] = self._masked_value(value, is_text=name in _TEXT_FIELDS)
        return structs.replace(record, **changes)

    def _masked_value(self, value: Any, *, is_text: bool) -> Any:
        if isinstance(value, str):
            return self.mask(value) if is_text else value
        if isinstance(value, tuple):
            return tuple(self._masked_value(item, is_text=is_text) for item in value)
        return self.masked(value) if isinstance(value, Struct) else value


def without_credentials(url: str) -> str:
    """Return the address of an HTTP remote without its user name, password or token."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)


def _env_files(root: Path) -> Iterator[tuple[str, str]]:
    for path in (root / name for name in ENV_FILES):
        if os.path.isfile(path) and os.access(path, os.R_OK):
            from dotenv.parser import parse_stream  # Most projects have none, and start sooner.

            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                yield from (
                    (row.key, row.value) for row in parse_stream(stream) if row.key and row.value
                )


def _secrets_in(name: str, value: str) -> list[str]:
    found = [password for _, password in _URL_PASSWORD.findall(value)] if "://" in value else []
    is_path = value.startswith(("/", "~/")) and os.path.exists(os.path.expanduser(value))
    if _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name) and not is_path:
        # Lines are joined and wrapped on their way into a report, so each is a secret of its own.
        found += (line.strip() for line in value.splitlines() if not line.startswith("-----"))
    return [text for text in found if len(text) >= SHORTEST and not _PLAIN_WORD.fullmatch(text)]


def _occurrences(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Yield where `text` has the secret, or a long enough start or end of it."""
    address = _URL_START.match(secret)  # The host of a secret URL is no secret.
    head, foot = (
        secret[: (address.end() if address else 0) + SHORTEST_PART],
        secret[-SHORTEST_PART:],
    )
    for start in _positions(head, text):
        yield start, start + _common_start(secret, text[start : start + len(secret)])
    for start in _positions(foot, text):
        end = start + len(foot)
        before = text[max(0, end - len(secret)) : end]
        yield end - _common_start(secret[::-1], before[::-1]), end


def _common_start(one: str, other: str) -> int:
    """Return how many characters at the start of both texts are the same."""
    pairs = zip(one, other, strict=False)
    return next((n for n, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))


def _positions(part: str, text: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + 1)
