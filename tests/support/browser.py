"""These helpers work the dashboard's pages in a browser."""

import re

HOSTILE = "<img src=x onerror=alert(1)></script><script>alert(2)</script>{{7*7}}"


def press(place, name):
    place.get_by_role("button", name=re.compile(f"^{name}(:|$)")).click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
