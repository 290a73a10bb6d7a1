// These are the pages of a run and of a job. Each has a card, a list of tasks and the chosen task's
// details. A run's page also draws its tasks or its flow as a graph.

import { get, jobUrl, LiveRecord, runUrl } from "./api.js";
import { TaskBrowser } from "./browser.js";
import { jobCard, runCard } from "./cards.js";
import { taskControls } from "./decisions.js";
import { h } from "./dom.js";
import { graph } from "./graph.js";
import { guidancePanel } from "./guidance.js";
import { button, post, withCode } from "./parts.js";
import { Unreviewed } from "./review.js";
import { count, joined, stepName } from "./words.js";

const MOST_NODES = 60;

/** Cache the last result of `make`, since a page is drawn far more often than its list changes. */
function memoized(make) {
  let last = null;
  return (...inputs) => {
    if (!last || inputs.some((input, index) => input !== last.inputs[index])) last = { inputs, result: make(...inputs) };
    return last.result;
  };
}

const backLink = () => h("a.back", { href: "/" }, "← All jobs and runs");
const drawing = (title, remark, picture) => h("section.panel.drawing", { key: title },
  h("h2", null, `${title} `, h("span.facts", null, remark)), picture);

/** Return a node for each task that waits for another, or that another waits for. */
function dependencies(tasks) {
  const nodes = new Map(tasks.map((task, index) => [task.id, { index, task, next: [], neighbours: [] }]));
  for (const node of nodes.values()) {
    for (const need of node.task.needs.map((id) => nodes.get(id)).filter(Boolean)) {
      need.next.push(node.task.id);
      need.neighbours.push(node);
      node.neighbours.push(need);
    }
  }
  return [...nodes.values()].filter((node) => node.neighbours.length);
}

/** Draw the linked tasks. Of too many, draw those nearest to the chosen one. */
function taskGraph(linked, total, chosen, choose) {
  const shown = new Set();
  const around = linked.filter((node) => node.task.id === chosen);
  for (const start of [...around, ...linked]) {
    if (shown.size >= MOST_NODES) break;
    const queue = [start];
    for (const node of queue) {
      if (shown.has(node) || shown.size >= MOST_NODES) continue;
      shown.add(node);
      queue.push(...node.neighbours);
    }
  }
  const nodes = [...shown].sort((a, b) => a.index - b.index).map(({ task, next }) => ({
    id: task.id,
    next,
    title: task.title,
    note: joined(task.label, task.outcome),
    state: task.outcome,
    chosen: task.id === chosen,
    onclick: () => choose(() => task.id),
  }));
  const remark = joined(
    shown.size < linked.length && `the ${shown.size} nearest to the chosen task`,
    total > linked.length && `${count(total - linked.length, "independent task")} not drawn`);
  return drawing("Task graph", remark, graph(nodes, 222, "Task graph"));
}

function stepState(run, { step, visits, signal }) {
  if (run.workers.some((worker) => worker.step === step && worker.since)) return "running";
  if (step === "<end>" && run.status === "done") return "done";
  // With several tasks, how a step last ended says nothing about the run.
  if (run.total > 1 && visits) return "visited";
  return signal ?? "pending";
}

function stepNote(state, visits) {
  if (state === "running") return "running";
  if (state === "ask") return "waiting for you";
  return visits ? count(visits, "time") : "";
}

function flowGraph(run) {
  const nodes = run.flow.map((node) => {
    const state = stepState(run, node);
    return { id: node.step, next: node.next, title: stepName(node.step), state, note: stepNote(state, node.visits) };
  });
  return drawing("Flow", "", graph(nodes, 140, "Flow"));
}

export function runPage(id) {
  const url = runUrl(id);
  const browser = new TaskBrowser();
  const live = new LiveRecord(url);
  const linkedOf = memoized(dependencies);
  const unreviewed = new Unreviewed();
  const rowsOf = memoized((tasks, waiting) => tasks.map((task, index) => {
    let label = tasks.length > 1 ? task.label : "";
    if (live.record.kind === "job") label = index + 1;
    const toReview = task.outcome === "completed" && waiting.has(task.id);
    return { ...task, label, toReview, state: task.outcome, hiddenId: label === "" && task.id };
  }));

  function view(run) {
    document.title = joined(run.title, run.status, "Treadle");
    const rows = rowsOf(run.tasks, unreviewed.of(run));
    const linked = linkedOf(run.tasks);
    const row = browser.current(rows, run.workers);
    const controls = (page) => taskControls(run, row, page, row.toReview && unreviewed.acceptButton(run, row));
    const load = (task) => get(`${url}/task`, { task });
    return [
      backLink(),
      runCard(run, { page: true }),
      linked.length > 0 && taskGraph(linked, rows.length, row?.id, browser.choose),
      (run.scripted || !linked.length) && flowGraph(run),
      browser.view(row, "Task", `${run.revision} ${run.status} ${run.later_run_id}`, load, controls),
      run.guidance && guidancePanel(run, rows, row),
      run.gaps.length > 0 && h("section.panel.gaps", null,
        h("h2", null, "Not checked, or for you to decide"),
        h("ul", null, run.gaps.map((gap) => h("li", null, withCode(gap))))),
      h("p.explanation", null, `Sandbox: ${run.sandbox}`),
    ];
  }

  return { live, view };
}

export function jobPage(id) {
  const url = jobUrl(id);
  const browser = new TaskBrowser();
  const rowsOf = memoized((items) => items.map((item, index) => ({ ...item, label: index + 1, title: item.text, state: item.status })));

  function view(job) {
    document.title = joined(job.name, job.status, "Treadle");
    const rows = rowsOf(job.items);
    const row = browser.current(rows, job.workers);
    const action = (name) => ({
      start: button("Retry", row.title, () => post(`${url}/start`)),
      skip: button("Skip", row.title, () => post(`${url}/skip`, { item: row.id })),
      unskip: button("Undo skip", row.title, () => post(`${url}/unskip`, { item: row.id })),
    })[name];
    const controls = (page) => h("div.buttons", null, page.actions.map(action));
    const load = (item) => get(`${url}/item`, { item });
    return [backLink(), jobCard(job, { page: true }), browser.view(row, "Item", `${job.revision} ${job.status}`, load, controls)];
  }

  return { live: new LiveRecord(url), view };
}
