// These are the controls with which a person decides on a task of a run.

import { runUrl } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { button, post, taskName } from "./parts.js";
import { toast } from "./toasts.js";
import { count } from "./words.js";

const taskList = (tasks) => h("ul.named", null, tasks.map((task) => h("li", null, taskName(task))));

/** Say when the decision takes effect. `live` is true if a run at work acts on it. */
function announce(what, run, { live }) {
  let next = `To start it, press ${["done", "incomplete"].includes(run.status) ? "Run again" : "Resume"}.`;
  if (run.later_run_id) next = "The next run will take it up.";
  toast(`${what} ${live ? "The run will take it up." : next}`);
}

async function retry(run, task, keep) {
  announce("The task is reopened.", run, await post(`${runUrl(run.run_id)}/retry`, { task: task.id, keep }));
}

async function skip(run, task, dependants) {
  const waiting = dependants.filter((other) => !other.finished);
  const warning = [
    h("p", null, `That leaves ${count(waiting.length, "task")} unable to start:`),
    taskList(waiting),
    h("p", null, "If the work is not needed, or was done in another way, count the task as done instead."),
  ];
  const verb = waiting.length ? await ask(`Skip “${task.title}”?`, warning, ["Count as done", "Skip anyway"]) : "Skip";
  if (verb) await post(`${runUrl(run.run_id)}/skip`, { task: task.id, done: verb === "Count as done" });
}

/** Return the controls for what `page.actions` offers. `task` is the task's row. */
export function taskControls(run, task, page) {
  const can = (action) => page.actions.includes(action);
  const buttons = [
    can("retry") && button("Retry", task.title, () => retry(run, task, false)),
    can("keep") && button("Retry from its shelf", task.title, () => retry(run, task, true)),
    can("skip") && button("Skip", task.title, () => skip(run, task, page.dependants)),
  ].filter(Boolean);
  return [buttons.length > 0 && h("div.buttons", null, buttons)];
}
