import http.client
import json
import shutil
from contextlib import closing, contextmanager
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import need
from tests.support.project import wait_for

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
ROUTED_FLOW = """name: ship
default_entrypoint: build
router: {runtime: claude}
skills:
  build:
    next:
      - {id: ship, criteria: It is ready, done: true}
      - {id: ask, criteria: A decision is needed, blocked: true, skill: build}
"""


class Dashboard:
    """A real `treadle ui` on loopback, and a client for it."""

    def __init__(self, project):
        self.project, self.port, self.process = project, 0, None

    def start(self, *args, **how):
        self.process = self.project.start("ui", "--port", str(self.port), *args, **how)
        line = self.process.stdout.readline()
        assert line.startswith("Dashboard: "), self.process.communicate()
        self.url = line.split()[-1]
        self.port, self.token = urlsplit(self.url).port, self.url.partition("token=")[2]
        self.origin = f"http://127.0.0.1:{self.port}"
        return self

    def stop(self):
        self.process.terminate()
        return self.project.finish(self.process)

    @contextmanager
    def open(self, method, path, body=None, headers=None):
        """`headers` replace the bearer token."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, self.bearer if headers is None else headers)
            yield connection.getresponse()

    @property
    def bearer(self):
        return {"Authorization": f"Bearer {self.token}"}

    def send(self, *request, **how):
        with self.open(*request, **how) as response:
            response.text = response.read().decode()
            return response

    def call(self, method, path, expect=200, **body):
        response = self.send(method, f"/api/{path}", json.dumps(body) if body else None)
        assert response.status == expect, response.text
        return json.loads(response.text)

    def get(self, path, expect=200, **query):
        return self.call("GET", f"{path}?{urlencode(query)}", expect)

    def post(self, path, expect=200, **body):
        return self.call("POST", path, expect, **body)

    def until(self, path, status):
        return wait_for(lambda: (page := self.get(path))["status"] == status and page)

    def add_job(self, runner, items=("a", "b"), **options):
        (folder := self.project.home / "work").mkdir(exist_ok=True)
        options["runner"] = runner
        return self.post("jobs", name="j", directory=str(folder), items=items, options=options)[
            "id"
        ]

    def asking_flow(self):
        """Run a flow until it waits for a person. After an answer it ends."""
        self.project.write("skill-loop.yml", ROUTED_FLOW)
        self.project.write(".claude/skills/build/SKILL.md", "Build it.\n")
        self.project.agent("say 'Red or <b>blue</b>?'")
        self.project.agent(
            'route=ask; [ "$CALL" = 2 ] || route=ship\n'
            r"""say '{\"route\": \"'$route'\", \"reason\": \"A colour is open\"}'""",
            role="router",
        )
        return self.project.treadle("flow", "--foreground", "--json").report["run_id"]


@pytest.fixture
def unstarted(project):
    dashboard = Dashboard(project)
    yield dashboard
    if dashboard.process and dashboard.process.returncode is None:
        dashboard.stop()


@pytest.fixture
def ui(unstarted):
    return unstarted.start("--no-open")


@pytest.fixture(scope="module")
def browser():
    # The headless shell is the same engine without the desktop browser, and costs far less.
    program = shutil.which("chromium-headless-shell") or need("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, ui):
    page, trouble = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda r: r.url.startswith(ui.origin) or trouble.append(r.url))
    page.goto(ui.url)
    yield page
    page.close()
    assert trouble == []
