// A run's page and a job's: the card, a drawing, the list, and the chosen task.

import { CachedFetch, get, jobUrl, LiveRecord, runUrl } from "./api.js";
import { jobCard, runCard } from "./cards.js";
import { h, redraw } from "./dom.js";
import { graph } from "./graph.js";
import { List } from "./list.js";
import { button, post, withCode, toast } from "./parts.js";
import { TaskPanel } from "./task.js";
import { count, joined, stepName } from "./words.js";

const MOST_NODES = 60;

/** Until the user chooses a task, the page follows the work. */
class TaskBrowser {
  #list = new List();
  #panel = new TaskPanel();
  #page = new CachedFetch();
  #chosen = new URLSearchParams(location.hash.slice(1)).get("task");
  #current = null;

  current(rows, workers) {
    const first = (...states) => rows.find((row) => states.includes(row.state));
    const named = (id) => rows.find((row) => row.id === id);
    const busy = workers.find((worker) => worker.task === this.#current) ?? workers[0];
    const row = named(this.#chosen) ?? named(busy?.task) ?? named(this.#current) ?? first("failed", "blocked") ?? first("pending") ?? rows[0];
    this.#current = row?.id;
    return row;
  }

  /** `which` is given the present choice, which a second key press can reach before a redraw. */
  choose = (which) => {
    this.#chosen = this.#current = which(this.#current);
    history.replaceState(null, "", `#${new URLSearchParams({ task: this.#chosen })}`);
    redraw();
  };

  view(rows, row, noun, version, load, buttons) {
    if (!row) return h("p.empty", null, "There is no task in it.");
    const page = this.#page.request(row.id, version, () => load(row.id));
    return h("div.browser", { class: rows.length === 1 && "single" },
      rows.length > 1 && this.#list.view(rows, noun, row.id, this.choose),
      this.#panel.view(row, page, (page?.actions ?? []).map(buttons), this.#page.error));
  }
}

/** Remembers its last result, since a page is drawn far more often than its list changes. */
function memoized(make) {
  let last = [];
  return (input) => (last[0] === input ? last : (last = [input, make(input)]))[1];
}

const back = () => h("a.back", { href: "/" }, "← All jobs and runs");
const drawing = (title, remark, picture) => h("section.panel.drawing", { key: title },
  h("h2", null, `${title} `, h("span.facts", null, remark)), picture);

function dependencies(tasks) {
  const nodes = new Map(tasks.map((task, index) => [task.id, { index, task, next: [], near: [] }]));
  for (const node of nodes.values()) {
    for (const need of node.task.needs.map((id) => nodes.get(id)).filter(Boolean)) {
      need.next.push(node.task.id);
      need.near.push(node);
      node.near.push(need);
    }
  }
  return [...nodes.values()].filter((node) => node.near.length);
}

function taskGraph(linked, total, chosen, choose) {
  const shown = new Set();
  const around = linked.filter((node) => node.task.id === chosen);
  for (const start of [...around, ...linked]) {
    if (shown.size >= MOST_NODES) break;
    const queue = [start];
    for (const node of queue) {
      if (shown.has(node) || shown.size >= MOST_NODES) continue;
      shown.add(node);
      queue.push(...node.near);
    }
  }
  const nodes = [...shown].sort((a, b) => a.index - b.index).map(({ task, next }) => ({
    id: task.id,
    next,
    title: task.title,
    note: joined(task.id, task.outcome),
    state: task.outcome,
    chosen: task.id === chosen,
    onclick: () => choose(() => task.id),
  }));
  const remark = joined(
    shown.size < linked.length && `the ${shown.size} nearest to the chosen task`,
    total > linked.length && `${count(total - linked.length, "independent task")} not drawn`);
  return drawing("Task graph", remark, graph(nodes, 222, "Task graph"));
}

function flowGraph(run) {
  const nodes = run.flow.map(({ step, next, visits, signal }) => {
    const here = run.workers.filter((worker) => worker.step === step && worker.since);
    const ended = step === "<end>" && run.status === "done";
    // With several tasks, how a step last ended says nothing about the run.
    const past = run.total > 1 && visits ? "visited" : signal ?? "pending";
    const state = here.length ? "running" : ended ? "done" : past;
    const resting = state === "ask" ? "waiting for you" : visits ? count(visits, "time") : "";
    return { id: step, next, title: stepName(step), state, note: here.length ? "running" : resting };
  });
  return drawing("Flow", "", graph(nodes, 140, "Flow"));
}

export function runPage(id) {
  const [url, browser] = [runUrl(id), new TaskBrowser()];
  const live = new LiveRecord(url);
  const linkedOf = memoized(dependencies);
  const rowsOf = memoized((tasks) => tasks.map((task, index) => {
    const label = live.record.kind === "job" ? index + 1 : tasks.length > 1 ? task.id : "";
    return { ...task, label, state: task.outcome };
  }));

  function view(run) {
    document.title = joined(run.title, run.status, "Treadle");
    const [rows, linked] = [rowsOf(run.tasks), linkedOf(run.tasks)];
    const row = browser.current(rows, run.workers);
    const retry = (keep) => async () => {
      await post(`${url}/retry`, { task: row.id, keep });
      const verb = ["done", "incomplete"].includes(run.status) ? "Run again" : "Resume";
      toast(run.status === "running" ? "Reopened. The run will take it up." : `Reopened. To work it, press ${verb}.`);
    };
    const buttons = (action) => ({
      retry: button("Retry", row.title, retry(false)),
      keep: button("Retry from its shelf", row.title, retry(true)),
      skip: button("Skip", row.title, () => post(`${url}/skip`, { task: row.id })),
    })[action];
    return [
      back(),
      runCard(run, { page: true }),
      linked.length > 0 && taskGraph(linked, rows.length, row.id, browser.choose),
      (run.scripted || !linked.length) && flowGraph(run),
      browser.view(rows, row, "Task", `${run.revision} ${run.status}`, (task) => get(`${url}/task`, { task }), buttons),
      run.gaps.length > 0 && h("section.panel.gaps", null,
        h("h2", null, "Not checked, or for you to decide"),
        h("ul", null, run.gaps.map((gap) => h("li", null, withCode(gap))))),
    ];
  }

  return { live, view };
}

export function jobPage(id) {
  const [url, browser] = [jobUrl(id), new TaskBrowser()];
  const rowsOf = memoized((items) => items.map((item, index) => ({ ...item, label: index + 1, title: item.text, state: item.status })));

  function view(job) {
    document.title = joined(job.name, job.status, "Treadle");
    const rows = rowsOf(job.items);
    const row = browser.current(rows, job.workers);
    const buttons = (action) => ({
      start: button("Retry", row.title, () => post(`${url}/start`)),
      skip: button("Skip", row.title, () => post(`${url}/skip`, { item: row.id })),
    })[action];
    const load = (item) => get(`${url}/item`, { item });
    return [back(), jobCard(job, { page: true }), browser.view(rows, row, "Item", `${job.revision} ${job.status}`, load, buttons)];
  }

  return { live: new LiveRecord(url), view };
}
