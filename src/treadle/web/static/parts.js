// The cards and the pages share these small components.

import { call } from "./api.js";
import { h, redraw } from "./dom.js";
import { toast } from "./toasts.js";
import { capitalized, count, localTime, duration, joined, money, now, stepName, tone } from "./words.js";

const MARKS = {
  good: "M4.6 8.3l2.3 2.3 4.5-4.9",
  bad: "M5.5 5.5l5 5m0-5l-5 5",
  warn: "M8 4.6v3.9M8 11.3v.1",
  skipped: "M5 8h6",
};

/** Return a state's icon. The icons differ in shape, so that nobody has to rely on colour. */
export function mark(state) {
  const path = MARKS[state === "held" ? "skipped" : state] ?? MARKS[tone(state)];
  const props = { class: tone(state), viewBox: "0 0 16 16", "aria-hidden": true };
  return h("svg.mark", props, path && h("path", { d: path }));
}

/** Return `text` with each part between backticks shown as code. */
export const withCode = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", null, part) : part));

/** Return a task's title, after its id or number if it has one worth showing. */
export const taskName = ({ label, title }) => [label && [h("b.label", { title: label }, label), " "], title];

export const link = (kind, id, words) => h("a", { href: `/${kind}/${encodeURIComponent(id)}` }, words);

export const badge = (state, words = capitalized(state)) => h("span.badge", { class: tone(state) }, words);

export function progress({ completed, failed, skipped, total, ...card }, name) {
  const share = (part) => `width: ${total ? (100 * part) / total : 0}%`;
  const done = `${completed.toLocaleString()} of ${total.toLocaleString()} done`;
  const isRun = skipped === undefined; // Only a job's card counts what was skipped.
  const stuck = failed && `${failed} ${isRun ? "failed or blocked" : "blocked"}`;
  const words = joined(done, stuck, skipped && `${skipped} skipped`);
  const aria = { "aria-valuemax": total, "aria-valuenow": completed, "aria-valuetext": words };
  return h("div.progress", null,
    h("div.bar", { role: "progressbar", "aria-label": `Progress of ${name}`, ...aria },
      h("span.good", { style: share(completed) }),
      h("span.warn", { style: share(failed) })),
    h("p.spread", null, h("span", null, words), h("span.cost", null, money(card))));
}

const WAITS = { worker: "Waiting for a worker", gate_slot: "Waiting for a gate slot", queue: "Waiting to land" };
// A task with one of these statuses in the landing queue gets the icon and colour of that state.
const QUEUE_STATES = { waiting: "waiting", passed: "ok", failed: "provisional" };

const workerStep = ({ step, since, waits_for }) => (since ? stepName(step) : WAITS[waits_for] ?? "Waiting");

/** List a card's active tasks that are not in the landing queue. `label` returns the text that stands before a task's title. */
export function workers({ workers: active, queue = [], status, resumes_at }, label) {
  const rows = active.filter((row) => !queue.some(({ id }) => id === row.task));
  // This is as tall as a task's row, so that the buttons below do not jump between two tasks.
  const between = h("li", null, mark("waiting"), h("span.what", null, "Between tasks"), h("span.facts", null, "\u00a0"), h("span.doing", null, "\u00a0"));
  if (!rows.length) return status === "running" && !resumes_at && !queue.length && h("ul.workers", null, between);
  return h("ul.workers", { "aria-label": "At work" }, rows.map((row) =>
    h("li", { key: row.task },
      mark(row.since ? "running" : "waiting"),
      h("span.what", { title: row.title }, taskName({ ...row, label: label(row) })),
      h("span.facts", null, joined(
        `attempt ${row.attempt} of ${row.max_attempts}`,
        row.agent !== "runner" && row.agent,
        row.since && duration(now() - row.since))),
      h("span.doing", null,
        h("span.step", { class: row.since ? "busy" : "calm" }, workerStep(row)),
        h("span.mono", { title: row.action }, row.action)))));
}

/** List a run's landing queue in order. `label` is as for `workers`. */
export function landingQueue({ workers: active, queue }, label) {
  const line = ({ id, status, description }) => {
    const row = active.find((each) => each.task === id);
    const state = QUEUE_STATES[status] ?? "running";
    return row && h("li", { key: id },
      mark(state),
      h("span.what", { title: row.title }, taskName({ ...row, label: label(row) })),
      h("span.facts", { title: row.action },
        h("span.step", { class: tone(state) }, capitalized(description)),
        row.since && ` · ${duration(now() - row.since)}`));
  };
  return queue.length > 0 && h("div.queue", null,
    h("p", null, h("b", null, "Landing queue "), h("span.facts", null, `${count(queue.length, "task")}, in landing order`)),
    h("ol.workers", { "aria-label": "Landing queue" }, queue.map(line)));
}

export function countdown(words, at) {
  return at && h("p.due", null, `${words} at `, h("time", null, localTime(at)), `, in ${duration(at - now())}`);
}

export function lastError(text) {
  return text && h("div.error", null, h("b", null, "Last error"), h("pre", { tabindex: 0 }, text));
}

export const post = (url, body) => call("POST", url, body);

const pendingActions = new Set();

/** Call `act`, unless the action `name` is still pending, and show any error. */
async function runAction(name, act) {
  if (pendingActions.has(name)) return;
  pendingActions.add(name);
  redraw();
  try {
    await act();
  } catch (error) {
    toast(error.message, "bad");
  }
  pendingActions.delete(name);
  redraw();
}

/**
 * Return a button that calls `act`. `owner` names the job, run or task for screen readers.
 * A busy button is not disabled, because that would take the focus away from it.
 */
export function button(words, owner, act, props = {}) {
  const name = `${words}: ${owner}`;
  const defaults = { key: words, type: "button", "aria-label": name, "aria-busy": pendingActions.has(name) };
  return h("button", { ...defaults, onclick: () => runAction(name, act), ...props }, words);
}
