"""This module holds flows for tests, and ways to run them."""

import json
import re

from tests.support.project import wait_for

MARKERS = """\
default_entrypoint: build
skills:
  build:
    next:
      - skill: review
  review:
    next:
      - when: "<OK>"
        criteria: Nothing is left to fix.
        skill: <DONE>
      - skill: build
"""
ROUTED = """\
default_entrypoint: build
router: {runtime: claude}
skills:
  build:
    next: [{id: onward, skill: review}]
  review:
    next:
      - {id: ship, criteria: Nothing is left to fix, done: true}
      - {id: redo, criteria: A defect was listed, skill: build}
      - {id: ask, criteria: A decision is needed, blocked: true, skill: build}
"""
HOLD = 'touch "$STAGE/busy"; until [ -e "$STAGE/go" ]; do sleep 0.05; done'


def set_up(project, text=MARKERS, build="say built", review="say '<OK>'", file="skill-loop.yml"):
    """Each skill is a shell script, in which $N counts that skill's calls."""
    project.write(file, text)
    for name in ("build", "review"):
        project.write(
            f".claude/skills/{name}/SKILL.md", f"---\nname: {name}\n---\nHow to {name}.\n"
        )
    project.agent(
        'SKILL=$(head -n 1 "$PROMPT" | sed "s|.*/||"); echo "$SKILL" >> "$STAGE/skills"\n'
        'N=$(grep -cx "$SKILL" "$STAGE/skills")\n'
        f"case $SKILL in\nbuild) {build};;\nreview) {review};;\nesac"
    )


def router(project, *answers):
    """Set what the router says, call by call. A plain word is the id of a route."""
    for number, answer in enumerate(answers, 1):
        if answer.isalpha():
            answer = json.dumps({"route": answer, "reason": f"why {answer}"})
        (project.stage / f"answer.{number}").write_text(json.dumps(answer)[1:-1])
    script = 'say "$(cat "$STAGE/answer.$(grep -c ^router "$STAGE/calls")")"'
    project.agent(script, role="router")


def skills(project):
    log = project.stage / "skills"
    return log.read_text().split() if log.exists() else []


def run(project, *args, **how):
    return project.treadle("flow", "--foreground", "--json", *args, **how)


def detach(project, *args, **how):
    started = project.treadle("flow", *args, **how)
    assert started.code == 0, started.stderr
    return re.fullmatch(r"run_id=(\S+)\n", started.stdout)[1]


def held(project, *args):
    """Start the flow in the background, and return once a skill has come to HOLD."""
    run_id = detach(project, *args)
    wait_for((project.stage / "busy").exists)
    return run_id


def session(project, run_id, name="session.json"):
    text = project.read(f".skill-loop/sessions/{run_id}/{name}")
    return json.loads(text) if name.endswith(".json") else text


def statuses(project):
    return [run["status"] for run in project.treadle("runs", "ls", "--json").report]
