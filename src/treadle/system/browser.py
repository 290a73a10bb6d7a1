"""This module opens a page in the user's browser."""

import os
import sys
import threading
import webbrowser


def show(url: str) -> None:
    """Open `url`, but only on a desktop: elsewhere a text browser would take over the terminal."""
    has_desktop = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if has_desktop or sys.platform == "darwin":
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
