"""This module takes the logins out of settings files, such as `.git/config` and `~/.npmrc`."""

import os
import re
from pathlib import Path

# This matches the line of a setting such as `_authToken`, `npmAuthToken` or `extraheader`.
_LOGIN_SETTING = re.compile(
    rb"(?im)^[^\n=#;\[<]*?(?:token|password|_auth|authident|extraheader)[ \t\"]*[=:].*$"
    rb"|<(password|passphrase)>[^<]*</\1>"
)
_LOGIN_IN_URL = re.compile(rb"(https?://)[^/\s\"']*@")


def without_logins(file: Path) -> bytes | None:
    """Return the file's content without its logins, or None if it holds none."""
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return None
    content = file.read_bytes()
    cleaned = _LOGIN_IN_URL.sub(rb"\1", _LOGIN_SETTING.sub(b"", content))
    return cleaned if cleaned != content else None
