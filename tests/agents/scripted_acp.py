"""This program is an agent that speaks the Agent Client Protocol, and follows a script.

    scripted_acp.py SCRIPT [ARG...]

SCRIPT is a JSON file. For each method it may list the steps that answer a request:

    {"say": TEXT}                    send a piece of a message
    {"update": {...}}                send any update of the session
    {"ask": KIND, "shell": CMD}      ask for permission, and run CMD if it is granted;
                                     "options" replaces the usual ones
    {"request": METHOD}              call a method of the client
    {"shell": CMD}                   run a command
    {"print": TEXT}                  print a line that is no message
    {"wait": true}                   wait for the next message, such as session/cancel
    {"result": {...}}, {"error": {...}}    answer; without one of these, the usual answer follows
    {"exit": CODE}

The key "ROLE session/prompt" is for one TREADLE_ROLE alone. SCRIPT.log gets the arguments, and
every message from the client.
"""

import json
import os
import shlex
import subprocess
import sys

SESSION = "session-1"
USUAL_RESULTS = {
    "initialize": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}},
    "session/new": {"sessionId": SESSION},
    "session/load": {},
    "session/set_config_option": {"configOptions": []},
    "session/prompt": {"stopReason": "end_turn"},
}
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


class Scripted:
    """A test describes the agent with this. `name` is the value for --agent."""

    def __init__(self, path, *prompt_steps, script=None):
        self._log = path.with_name(f"{path.name}.log")
        path.write_text(json.dumps({"session/prompt": prompt_steps, **(script or {})}))
        self.words = [sys.executable, "-S", __file__, str(path)]
        self.name = f"acp:{shlex.join(self.words)}"

    def received(self, key="method"):
        """Return the messages from the client that have this key."""
        lines = self._log.read_text().splitlines() if self._log.exists() else []
        return [message for message in map(json.loads, lines) if key in message]

    def methods(self):
        return [message["method"] for message in self.received()]

    def prompts(self):
        prompts = (each["params"].get("prompt") for each in self.received())
        return [prompt[0]["text"] for prompt in prompts if prompt]


def _record(message):
    with open(f"{sys.argv[1]}.log", "a") as log:
        log.write(json.dumps(message) + "\n")
    return message


def _send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def _receive():
    return _record(json.loads(sys.stdin.readline() or sys.exit()))


def _update(update):
    _send(method="session/update", params={"sessionId": SESSION, "update": update})


def _is_granted(step):
    tool = {"toolCallId": os.urandom(4).hex()}
    details = {"title": "A tool", "kind": step["ask"], "rawInput": {"command": step["shell"]}}
    _update({"sessionUpdate": "tool_call", **tool, **details})
    params = {"sessionId": SESSION, "toolCall": tool, "options": step.get("options", OPTIONS)}
    _send(id="permission", method="session/request_permission", params=params)
    return _receive()["result"]["outcome"].get("optionId", "").startswith("allow")


def _answer(request, steps):
    for step in steps:
        if "say" in step:
            content = {"type": "text", "text": step["say"]}
            _update({"sessionUpdate": "agent_message_chunk", "content": content})
        elif "update" in step:
            _update(step["update"])
        elif "request" in step:
            _send(id="own", method=step["request"], params={"sessionId": SESSION})
            _receive()
        elif "shell" in step:
            if "ask" not in step or _is_granted(step):
                subprocess.run(step["shell"], shell=True, stdin=subprocess.DEVNULL)
        elif "print" in step:
            print(step["print"], flush=True)
        elif "wait" in step:
            _receive()
        elif "exit" in step:
            sys.exit(step["exit"])
        else:
            _send(**{"id": request["id"], **step})
    if not any("result" in step or "error" in step for step in steps):
        _send(id=request["id"], result=USUAL_RESULTS[request["method"]])


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        script = json.load(file)
    _record({"arguments": sys.argv[2:]})
    while True:
        request = _receive()
        if "id" in request:
            method, role = request["method"], os.environ.get("TREADLE_ROLE")
            _answer(request, script.get(f"{role} {method}") or script.get(method, []))
