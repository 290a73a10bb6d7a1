"""Every node process of a gate loads a hook, which acts only in node's runner, jest and vitest."""

import json

from treadle.test_reports.gate_context import Reader
from treadle.test_reports.runners.hooked import HOOKS

_PRELOAD = str(HOOKS / "treadle_preload.cjs")

BROKEN = (
    r"(?:Cannot find module|resource:|ENOENT|EACCES).*treadle_preload\.cjs"
    r"|--require.* is not allowed in NODE_OPTIONS"
)


class Node(Reader):
    def additions(self) -> dict[str, str]:
        # Some tools split NODE_OPTIONS at spaces and know no quotes, so a plain path gets none.
        is_plain = set(_PRELOAD).isdisjoint(' "\\')
        path = _PRELOAD if is_plain else json.dumps(_PRELOAD, ensure_ascii=False)
        return {"NODE_OPTIONS": f"--require {path}"}
