// This is the form that adds or edits a job.

import { call, get, jobUrl } from "./api.js";
import { FormDialog } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { agentList, count, lines } from "./words.js";

// An item takes one line of the form, so this sign stands for a line break within an item.
const LINE_BREAK = "⏎";
const OPTIONS = ["runner", "agents", "prompt", "gates", "attempts", "cooldown", "timeout", "yolo", "sandbox", "commit"];
const MOST_LINES_NAMED = 8;

const dialog = new FormDialog("editor", save);
const { form, fields } = dialog;
let job = null; // The form was filled from this version of the job. It is null for a new job.
let saved = null; // These are the values that the fields have for `job`.

const asLine = (text) => text.replace(/\r\n?|\n/g, LINE_BREAK);
const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value);
const setValue = (field, value) => (field[field.type === "checkbox" ? "checked" : "value"] = value);

/** Show the field for a runner or the one for an agent, and count the items. */
function updateForm() {
  for (const name of ["runner", "agents"]) {
    fields[name].required = fields.by.value === name;
    fields[name].parentElement.hidden = !fields[name].required;
  }
  const items = lines(fields.lines.value).length;
  const breaks = fields.lines.value.includes(LINE_BREAK) ? ` · ${LINE_BREAK} is a line break within an item` : "";
  document.getElementById("item-count").textContent = `one per line${items ? ` · ${count(items, "item")}` : ""}${breaks}`;
}

/** An option that has no field gets a box, with which it can be removed. */
function showOtherOptions(options) {
  const box = (key) => h("label.check", { key },
    h("input", { type: "checkbox", name: "other", value: key, checked: true }),
    h("span", null, key, " ", h("small", null, JSON.stringify(options[key]))));
  draw(document.getElementById("other-options"), Object.keys(options).filter((key) => !OPTIONS.includes(key)).map(box));
}

/** Return what each field holds for this job, by the field's name. */
function fieldValues({ name, directory, items, options }) {
  const values = {
    title: name,
    directory,
    lines: items.map((item) => asLine(item.text)).join("\n"),
    by: options.agents ? "agents" : "runner",
    agents: [options.agents ?? []].flat().join(", "),
    gates: [options.gates ?? []].flat().join("\n"),
  };
  for (const key of ["runner", "prompt", "attempts", "cooldown", "timeout"]) values[key] = options[key] ?? "";
  for (const key of ["yolo", "sandbox", "commit"]) values[key] = options[key] === true;
  // A field changes what it cannot hold, such as a command of two lines, so each value passes one.
  const held = (key) => {
    const copy = fields[key].cloneNode(true);
    setValue(copy, values[key]);
    return [key, valueOf(copy)];
  };
  return Object.fromEntries(Object.keys(values).map(held));
}

function open(title, shown) {
  job = shown;
  saved = job && fieldValues(job);
  form.reset();
  for (const name in saved) setValue(fields[name], saved[name]);
  showOtherOptions(job?.options ?? {});
  updateForm();
  dialog.open(title);
}

export const addJob = () => open("Add a job", null);

export async function editJob(id) {
  const shown = await get(jobUrl(id));
  open(`Edit ${shown.name}`, shown);
}

/** Return the body of a request, given the values of the fields. */
function request(values) {
  const text = (name) => values[name].trim() || null;
  const by = (name) => (values.by === name ? text(name) : null);
  const unchanged = new Map(job?.items.map((item) => [asLine(item.text), item.text]));
  return {
    name: values.title,
    directory: values.directory,
    items: lines(values.lines).map((line) => unchanged.get(line) ?? line.replaceAll(LINE_BREAK, "\n")),
    options: {
      runner: by("runner"),
      agents: by("agents") && agentList(by("agents")),
      prompt: text("prompt"),
      gates: lines(values.gates),
      attempts: text("attempts") && Number(text("attempts")),
      cooldown: text("cooldown"),
      timeout: text("timeout"),
      yolo: values.yolo || null,
      sandbox: values.sandbox || null,
      commit: values.commit || null,
    },
  };
}

const typedRequest = () => request(Object.fromEntries([...fields].map((field) => [field.name, valueOf(field)])));

function changedValues(values, before) {
  const pairs = Object.entries(values).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key]));
  return Object.fromEntries(pairs);
}

/** Return only what the user has changed, because a field cannot hold every value that a job may have. */
function edit() {
  const [typed, before] = [typedRequest(), request(saved)];
  const options = changedValues(typed.options, before.options);
  for (const box of form.querySelectorAll("[name=other]:not(:checked)")) options[box.value] = null;
  return { ...changedValues(typed, before), options, version: job.version };
}

function describeChange(name, before, after) {
  const label = fields[name].labels[0].querySelector("span")?.firstChild ?? fields[name].labels[0].firstChild;
  if (name !== "lines") return `${label.textContent.trim()} is now: ${after || "empty"}`;
  const missing = (text, from) => {
    const known = new Set(lines(from));
    const found = lines(text).filter((line) => !known.has(line));
    const more = found.length > MOST_LINES_NAMED ? ` and ${found.length - MOST_LINES_NAMED} more` : "";
    return found.slice(0, MOST_LINES_NAMED).map((line) => `“${line}”`).join(", ") + more;
  };
  const [added, removed] = [missing(after, before), missing(before, after)];
  return [added && `Items added: ${added}`, removed && `Items removed: ${removed}`].filter(Boolean).join("\n") || "The items were reordered.";
}

/** Bring the changes made elsewhere into the form. Describe those in fields that the user changed too. */
async function catchUp() {
  const before = saved;
  job = await get(jobUrl(job.id));
  saved = fieldValues(job);
  const conflicts = [];
  for (const name in changedValues(saved, before)) {
    if (valueOf(fields[name]) === before[name]) setValue(fields[name], saved[name]);
    else if (valueOf(fields[name]) !== saved[name]) conflicts.push(describeChange(name, before[name], saved[name]));
  }
  showOtherOptions(job.options);
  updateForm();
  return conflicts;
}

async function save() {
  if (!job) return call("POST", "/api/jobs", typedRequest());
  try {
    return await call("PATCH", jobUrl(job.id), edit());
  } catch (error) {
    if (error.status !== 409) throw error;
  }
  const conflicts = await catchUp();
  if (!conflicts.length) return save();
  throw new Error(`The job was changed elsewhere while you edited it.\n${conflicts.join("\n")}\nSave again to replace that with what the form holds.`);
}

form.oninput = updateForm;
