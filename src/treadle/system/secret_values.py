"""This module decides which values of environment variables are secrets."""

import os
import re
from urllib.parse import unquote

SHORTEST = 8
"""A shorter value would be found in ordinary text."""
SHORTEST_TOKEN = 16
"""A user name of this length in a URL, or an item of this length in a list, is a token."""

# This matches "user:password" before the "@" of a URL. An image's "name:tag@sha256:" is excluded.
URL_PASSWORD = re.compile(r"(?<=://)([^\s/:@]{0,200}:)([^\s/@]{1,500})(?=@(?!sha\d+:))")
_URL_TOKEN = re.compile(rf"https?://([\w-]{{{SHORTEST_TOKEN},}})(?::[^\s/@]*)?@")
# In a variable, the password may hold a slash or an at sign.
_UNESCAPED_PASSWORD = re.compile(r"://[^\s/:@]*:(\S+)@(?!sha\d+:)")
# This matches name=value in a query or a connection string.
_PARAMETER = re.compile(r"(?:^|[?&;])(\w+)=([^\s&;#]+)")
_JSON_MEMBER = re.compile(r'"(\w+)"\s*:\s*"((?:[^"\\]|\\.)*)"')

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|CONNECTION_?STRING|(?:TOKEN|KEY)S?(?:_|\d*$)"
    r"|(?:^|_)(?:PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT|BEARER|HEADERS)(?:_|$)"
    r"|_PWD?$|(?<!BY)(?<!COM)PASS$",
    re.IGNORECASE,
)
# These name or locate a secret, or are keys of another kind.
_NO_SECRET_NAME = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|NAME|TYPE|METHOD|MODE|PROVIDER|USER|USERNAME|HELPER)$|^GIT_CONFIG_KEY"
    r"|(?:AUTH|TOKEN|JWT|COOKIE)_(?:URL|URI|ENDPOINT|HOST|DOMAIN|ISSUER|AUDIENCE)$"
    r"|_(?:ALGORITHM|MODEL)$|^MAX_|(?:ALLOW|ALLOWED|EXPOSE)_HEADERS$"
    r"|(?:PARTITION|SORT|RANGE|FOREIGN|CACHE|ROUTING|SHARD)_KEY$",
    re.IGNORECASE,
)
# Reports need a word such as "postgres", and a local address or a file's name hides nothing.
_ORDINARY_VALUE = re.compile(
    r"[a-z]{1,9}|development|production|https?://(?:localhost|127\.0\.0\.1)(?::\d+)?(?:v\d|[a-z/_-])*"
    r"|[\w./~-]+\.(?:json|pem|key|crt|p12|ya?ml)"
)


def secrets_in(name: str, value: str) -> list[str]:
    """Return the secret parts of a variable's value."""
    secrets = _secrets_in_urls(value) if "://" in value else []
    for key, text in (*_PARAMETER.findall(value), *_JSON_MEMBER.findall(value)):
        if is_secret_name(key):
            secrets += (*_parts(text), unquote(text))
    is_path = value.startswith(("/", "~/")) and os.path.exists(os.path.expanduser(value))
    # In a JSON object with secret members, the other members are not secret.
    has_secret_members = bool(secrets) and value.startswith("{")
    if is_secret_name(name) and not is_path and not has_secret_members:
        secrets += _parts(value)
    return [
        text for text in secrets if len(text) >= SHORTEST and not _ORDINARY_VALUE.fullmatch(text)
    ]


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NO_SECRET_NAME.search(name)


def _secrets_in_urls(value: str) -> list[str]:
    secrets = [password for _, password in URL_PASSWORD.findall(value)]
    secrets += (*_UNESCAPED_PASSWORD.findall(value), *_URL_TOKEN.findall(value))
    return [*secrets, *map(unquote, secrets)]


def _parts(value: str) -> list[str]:
    """Return the parts of a secret that may be quoted apart from the rest."""
    # Lines are joined and wrapped on their way into a report, so each is a secret of its own.
    lines = (line.strip() for line in value.replace("\\n", "\n").splitlines())
    parts = [line for line in lines if not line.startswith("-----")]
    items = (item for line in parts for item in re.split(r"[,;\s]", line))
    return parts + [item for item in items if len(item) >= SHORTEST_TOKEN]
