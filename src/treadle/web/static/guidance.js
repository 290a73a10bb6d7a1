// This panel shows the guidance that later prompts of a backlog get, and adds to it or clears it.

import { runUrl } from "./api.js";
import { askToConfirm } from "./dialogs.js";
import { h, redraw } from "./dom.js";
import { button, post, taskName } from "./parts.js";
import { textBox } from "./textbox.js";

let onlyFor = null; // The next guidance is for the task with this id, or else for all tasks.

/** `rows` are the run's tasks, and `chosen` is the row whose details are shown. */
export function guidancePanel(run, rows, chosen) {
  const url = `${runUrl(run.run_id)}/guidance`;
  const rowOf = (id) => rows.find((row) => row.id === id) ?? { id, label: "", title: id };
  const clearAll = async () => {
    if (await askToConfirm("Clear all guidance?", "Later prompts will have none of it.", "Clear all")) await post(`${url}/clear`);
  };
  const entry = ({ task, text }) => h("li", null,
    h("div", null, h("span.scope", null, "For ", task === null ? "all tasks" : taskName(rowOf(task))), h("p", null, text)),
    task !== null && button("Clear", rowOf(task).title, () => post(`${url}/clear`, { task }), { class: "quiet" }));
  // The task that was picked here stays the target, even when the details move on to another.
  const targets = new Set([onlyFor, chosen?.state !== "completed" && chosen?.id].filter(Boolean));
  const onchange = ({ target }) => {
    onlyFor = target.value || null;
    redraw();
  };
  const scope = rows.length > 1 && h("select", { "aria-label": "Guidance for", onchange },
    h("option", { value: "" }, "For all tasks"),
    [...targets].map((id) => h("option", { key: id, value: id }, `Only for ${rowOf(id).label} ${rowOf(id).title}`)));
  const send = (text) => post(url, { text, task: onlyFor });
  const placeholder = "What every later prompt should say";
  return h("section.panel.guidance", { "aria-label": "Guidance" },
    h("header", null,
      h("h2", null, "Guidance"),
      run.guidance.some(({ task }) => task === null) && button("Clear all", "guidance", clearAll, { class: "quiet" })),
    run.guidance.length > 0 && h("ul", null, run.guidance.map(entry)),
    textBox({ name: `guidance ${run.run_id}`, noun: "guidance", verb: "Add guidance", owner: run.title, send, placeholder, beside: scope }));
}
