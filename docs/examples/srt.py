#!/usr/bin/env python3
"""This wrapper runs each of Treadle's processes in Anthropic's sandbox-runtime, `srt`.

Use it as `treadle run --sandbox-command srt.py`, and edit the three lists to suit your project.
"""

import json
import os
import sys
from pathlib import Path

HOSTS = []  # Every process may reach these, such as your package registry.
CACHES = ["~/.cache", "~/.npm", "~/Library/Caches"]
HIDDEN = ["~/.ssh", "~/.gnupg", "~/.netrc", "~/.git-credentials", "~/.config/gh", "~/.aws"]

rules = [line.split(" ", 1) for line in os.environ["TREADLE_PATHS"].split("\n")]
writable = [path for mode, path in rules if mode == "rw"]
# In srt a denial wins over a grant, so a folder that holds a writable path must not be denied.
read_only = [
    path
    for mode, path in rules
    if mode == "ro" and not any(Path(each).is_relative_to(path) for each in writable)
]
hosts = [*HOSTS, *os.environ["TREADLE_HOSTS"].split()]
settings = {
    "network": {"allowedDomains": hosts, "deniedDomains": []},
    "filesystem": {"allowWrite": writable + CACHES, "denyWrite": read_only, "denyRead": HIDDEN},
}

# srt puts placeholder files into the folder that it starts in, so it starts outside the tree.
folder, scratch = os.getcwd(), os.environ["TREADLE_SCRATCH"]
os.chdir(scratch)
Path("srt.json").write_text(json.dumps(settings))
command = ["sh", "-c", 'cd "$0" && exec "$@"', folder, "env", f"TMPDIR={scratch}"]
if any(host.startswith(("localhost", "127.")) for host in hosts):
    command += ["NO_PROXY=", "no_proxy="]  # A model on this machine is behind srt's proxy too.
os.execvp("srt", ["srt", "--settings", "srt.json", "--", *command, *sys.argv[1:]])
