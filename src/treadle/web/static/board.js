// This is the front page, which lists the jobs and the runs of each repository.

import { LiveRecord } from "./api.js";
import { jobCard, runCard, runRow } from "./cards.js";
import { h } from "./dom.js";
import { addJob } from "./editor.js";
import { button } from "./parts.js";
import { startRun } from "./starter.js";
import { count, joined, shortPath } from "./words.js";

const MORE_RUNS = 50;
const isOpen = (run) => ["running", "paused", "crashed"].includes(run.status) || run.questions.length > 0;

function repository(directory, runs, here) {
  const open = runs.filter(isOpen);
  const ended = runs.filter((run) => !isOpen(run));
  return h("section.repository", { key: directory, "aria-label": shortPath(directory) },
    h("p.place", null, shortPath(directory), directory === here && h("span.tag", null, "this repository")),
    open.length > 0 && h("div.cards", null, open.map((run) => runCard(run))),
    ended.length > 0 && h("ul.ended", null, ended.map(runRow)));
}

export function boardPage() {
  const live = new LiveRecord("/api/board");
  let limit = 0;
  const showOlder = () => live.follow(`/api/board?limit=${(limit += MORE_RUNS)}`);

  function view({ jobs, runs, directory, older_runs }) {
    const all = [...jobs, ...runs];
    const running = all.filter((card) => card.status === "running").length;
    const paused = all.filter((card) => card.status === "paused").length;
    const asked = runs.reduce((sum, run) => sum + run.questions.length, all.filter((card) => card.question).length);
    const summary = joined(asked && count(asked, "question"), running && `${running} running`, paused && `${paused} paused`);
    document.title = joined(summary, "Treadle");
    const directories = [...new Set(runs.map((run) => run.directory))];
    const start = () => startRun([...new Set([directory, ...directories])]);
    return [
      h("h1.unseen", null, "Jobs and runs"),
      h("section.jobs", { "aria-label": "Jobs" },
        h("div.heading", null, h("h2", null, "Jobs"), h("button", { onclick: addJob }, "Add job")),
        jobs.length
          ? h("div.cards", null, jobs.map((job) => jobCard(job)))
          : h("p.empty", null, "No jobs yet. A job is a checklist that a command or an agent works through, one item at a time.")),
      h("section.runs", { "aria-label": "Runs" },
        h("div.heading", null, h("h2", null, "Runs"), button("Start a run", "a backlog", start)),
        directories.map((path) => repository(path, runs.filter((run) => run.directory === path), directory)),
        !runs.length && h("p.empty", null, "No runs yet. Start one here, or with ", h("code", null, "treadle run TODO.md"), "."),
        older_runs > 0 && h("button.quiet", { onclick: showOlder }, `Show more of ${count(older_runs, "older run")}`)),
    ];
  }

  return { live, view };
}
