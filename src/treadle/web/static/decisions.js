// These are the controls with which a person decides on a task of a run.

import { runUrl } from "./api.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { button, post, taskName } from "./parts.js";
import { textBox } from "./textbox.js";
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

async function undo(run, task, dependants) {
  const others = dependants.filter((other) => other.finished);
  const explanation = [
    h("p", null, "A new commit reverts the task’s work, and the task counts as skipped until you retry it."),
    others.length > 0 && [h("p", null, "The finished work that depends on it is undone too:"), taskList(others)],
    others.length < dependants.length && [
      h("p", null, "The work that waits for it cannot start:"),
      taskList(dependants.filter((other) => !other.finished)),
    ],
  ];
  const verb = others.length ? `Undo ${count(others.length + 1, "task")}` : "Undo";
  if (!(await ask(`Undo “${task.title}”?`, explanation, [verb]))) return;
  try {
    const { undone, reverted, on_remote } = await post(`${runUrl(run.run_id)}/undo`, { task: task.id, dependants: others.map(({ id }) => id) });
    const where = on_remote ? " on the remote’s branch. Pull to get the revert" : "";
    toast(reverted ? `Treadle has reverted ${count(undone.length, "task")}${where}.` : "The run makes the revert before its next task.");
  } catch (error) {
    if (!error.reply?.dependants) throw error;
    // The backlog has changed since the run read it, so the user is asked again.
    const known = (id) => run.tasks.find((other) => other.id === id) ?? { id, label: "", title: id };
    await undo(run, task, error.reply.dependants.map((id) => ({ ...known(id), finished: true })));
  }
}

function answerBox(run, id, title) {
  const send = async (text) => announce("The answer is recorded.", run, await post(`${runUrl(run.run_id)}/answer`, { task: id, text }));
  return textBox({ name: `answer ${run.run_id} ${id}`, noun: "answer", verb: "Answer", owner: title, send });
}

/** Show one of a run's `questions`, with a box for the answer. */
export function question(run, asked) {
  return h("div.question", { key: asked.task, role: "group", "aria-label": `Question of ${asked.title}` },
    h("p.asker", null, "Question about: ", taskName(asked)),
    h("p", { tabindex: 0 }, asked.text),
    answerBox(run, asked.task, asked.title));
}

/** Return a box that stays folded away until it is wanted. */
const folded = (task, words, box) => h("details.fold", { key: `${task.id} ${words}` }, h("summary", null, words), box);

function redoBox(run, task) {
  const send = async (text) => announce("The task is sent back.", run, await post(`${runUrl(run.run_id)}/redo`, { task: task.id, text }));
  const placeholder = "What should be different?";
  return textBox({ name: `redo ${run.run_id} ${task.id}`, noun: "feedback", verb: "Redo", owner: task.title, send, placeholder });
}

/** Return the controls for what `page.actions` offers. `task` is the task's row. */
export function taskControls(run, task, { actions, report, dependants }, acceptButton) {
  const can = (action) => actions.includes(action);
  const buttons = [
    acceptButton,
    can("retry") && button("Retry", task.title, () => retry(run, task, false)),
    can("keep") && button("Retry from its shelf", task.title, () => retry(run, task, true)),
    // To skip a correction leaves the task done as it was, so nothing is held up.
    can("skip") && button(report.correcting ? "Give up the correction" : "Skip", task.title, () => skip(run, task, report.correcting ? [] : dependants)),
    can("undo") && button("Undo", task.title, () => undo(run, task, dependants)),
  ].filter(Boolean);
  const isAsking = can("answer") && report.question;
  return [
    isAsking && question(run, { ...task, task: task.id, text: report.question }),
    buttons.length > 0 && h("div.buttons", null, buttons),
    can("answer") && !isAsking && folded(task, "Retry with advice", answerBox(run, task.id, task.title)),
    can("redo") && folded(task, "Redo with feedback", redoBox(run, task)),
  ];
}
