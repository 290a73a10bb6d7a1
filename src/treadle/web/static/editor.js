// This is the form that adds or edits a job. Neither an error nor an update loses what was typed.

import { call, get, jobUrl } from "./api.js";
import { count } from "./words.js";

const dialog = document.getElementById("editor");
const form = dialog.querySelector("form");
const fields = form.elements;
const problem = document.getElementById("editor-error");
const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
let job = null; // This is null while a new job is being added.
let initial = null; // The form had these values when the edit of `job` began.
let hasDraft = false;
let saving = false;

/** Show the field for a runner or the one for an agent, and count the items. */
function updateForm() {
  for (const name of ["runner", "agents"]) {
    fields[name].required = fields.by.value === name;
    fields[name].parentElement.hidden = !fields[name].required;
  }
  const items = lines(fields.lines.value).length;
  document.getElementById("item-count").textContent = `one per line${items ? ` · ${count(items, "item")}` : ""}`;
}

function open(title) {
  document.getElementById("editor-title").textContent = title;
  problem.hidden = true;
  updateForm();
  dialog.showModal();
}

export function addJob() {
  if (!hasDraft) form.reset();
  job = null;
  hasDraft = true;
  open("Add a job");
}

export async function editJob(id) {
  job = await get(jobUrl(id));
  hasDraft = false;
  const { options } = job;
  fields.title.value = job.name;
  fields.directory.value = job.directory;
  fields.lines.value = job.items.map((item) => item.text).join("\n");
  fields.by.value = options.agents ? "agents" : "runner";
  fields.agents.value = [options.agents ?? []].flat().join(", ");
  fields.gates.value = [options.gates ?? []].flat().join("\n");
  for (const name of ["runner", "prompt", "attempts", "cooldown", "timeout"]) fields[name].value = options[name] ?? "";
  for (const name of ["yolo", "commit"]) fields[name].checked = options[name] === true;
  initial = formValues();
  open(`Edit ${job.name}`);
}

function formValues() {
  const text = (name) => fields[name].value.trim() || null;
  const by = (name) => (fields.by.value === name ? text(name) : null);
  return {
    name: fields.title.value,
    directory: fields.directory.value,
    items: lines(fields.lines.value),
    options: {
      runner: by("runner"),
      agents: by("agents")?.split(/[\s,]+/).filter(Boolean) ?? null,
      prompt: text("prompt"),
      gates: lines(fields.gates.value),
      attempts: text("attempts") && Number(text("attempts")),
      cooldown: text("cooldown"),
      timeout: text("timeout"),
      yolo: fields.yolo.checked || null,
      commit: fields.commit.checked || null,
    },
  };
}

/**
 * Return the values that the user has changed. Only those are sent, because a field cannot hold
 * every value that a job may have, such as a command of two lines.
 */
function changedValues(values, before) {
  const pairs = Object.entries(values).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key]));
  return Object.fromEntries(pairs);
}

form.oninput = updateForm;
document.getElementById("editor-cancel").onclick = () => dialog.close();
form.onsubmit = async (event) => {
  event.preventDefault();
  if (saving) return;
  saving = true;
  try {
    const values = formValues();
    if (job) {
      const options = changedValues(values.options, initial.options);
      await call("PATCH", jobUrl(job.id), { ...changedValues(values, initial), options });
    } else {
      await call("POST", "/api/jobs", values);
    }
    hasDraft = false;
    dialog.close();
  } catch (error) {
    problem.textContent = error.message;
    problem.hidden = false;
  }
  saving = false;
};
