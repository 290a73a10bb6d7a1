"""Makes the calls given as JSON on stdin, each resuming the last, and prints the replies."""

import dataclasses
import json
import sys
from pathlib import Path

from treadle.agents import AGENTS
from treadle.ports import Call
from treadle.system.process import ProcessSpec

spec = ProcessSpec(Path.cwd(), log=Path.home() / "agent.log", timeout=150)
reply = None
with spec.stop_flag.on_signals():
    for fields in json.load(sys.stdin):
        activity = []
        call = Call(spec=spec, resume=reply, on_activity=activity.append, **fields)
        reply = AGENTS[sys.argv[1]].ask(call)
        print(json.dumps({**dataclasses.asdict(reply), "activity": activity}))
