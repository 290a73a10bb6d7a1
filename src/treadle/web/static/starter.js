// This is the form that starts a run on a backlog. A field that is left alone sends no option, so
// that the project's treadle.toml applies as it does on the command line.

import { call, get } from "./api.js";
import { FormDialog } from "./dialogs.js";
import { draw, h } from "./dom.js";
import { agentList, duration, lines, shortPath } from "./words.js";

const MOST_SUGGESTIONS = 6;
const TEXTS = ["prompt", "deadline", "branch"];
const NUMBERS = ["attempts", "workers", "budget", "max_tasks"];
const SWITCHES = ["mark", "allow_red", "yolo", "sandbox"];

const dialog = new FormDialog("starter", start);
const { form, fields } = dialog;
const usualPlaceholders = new Map([...fields].map((field) => [field.name, field.placeholder]));
const touched = new Set(); // The user has changed the fields with these names.
let configured = {};
let loading = Promise.resolve();

/** Offer a button for each of the `values` that the field `name` may take, if there is a choice. */
function suggest(name, values) {
  const pick = (value) => {
    fields[name].value = value;
    for (const type of ["input", "change"]) fields[name].dispatchEvent(new Event(type, { bubbles: true }));
  };
  const chip = (value) => h("button.chip.plain", { type: "button", title: value, onclick: () => pick(value) }, h("span.what", null, value));
  draw(document.getElementById(`${name}-choices`), values.length > 1 && values.slice(0, MOST_SUGGESTIONS).map(chip));
}

function showConfiguration(backlogs) {
  const shown = { ...configured, deadline: configured.deadline && duration(configured.deadline) };
  for (const name of [...TEXTS, ...NUMBERS, "agents", "gates"]) {
    const value = [shown[name] ?? []].flat().join(name === "gates" ? "\n" : ", ");
    fields[name].placeholder = value || usualPlaceholders.get(name);
  }
  const fill = (name, property, value) => touched.has(name) || (fields[name][property] = value);
  fill("source", "value", configured.source ?? backlogs[0] ?? "");
  fill("commit", "value", String(configured.commit ?? ""));
  for (const name of SWITCHES) fill(name, "checked", configured[name] === true);
  suggest("source", backlogs);
}

/** Look at the directory that the form names. A reply about an earlier one is ignored. */
async function loadProject() {
  const directory = fields.directory.value;
  const found = await get("/api/backlogs", { directory }).catch((error) => ({ backlogs: [], configured: {}, error }));
  if (directory !== fields.directory.value) return;
  configured = found.configured;
  showConfiguration(found.backlogs);
  dialog.showProblem(found.error?.message ?? "");
}

/** Open the form. `directories` are the projects to suggest. */
export async function startRun(directories) {
  form.reset();
  touched.clear();
  suggest("directory", directories.map(shortPath));
  await loadProject();
  dialog.open("Start a run");
}

function givenOptions() {
  const text = (name) => fields[name].value.trim() || null;
  const unlessConfigured = (name, value, usual) => (value === (configured[name] ?? usual) ? null : value);
  return {
    source: unlessConfigured("source", text("source")),
    commit: unlessConfigured("commit", JSON.parse(text("commit"))),
    agents: text("agents") && agentList(text("agents")),
    gates: text("gates") && lines(text("gates")),
    ...Object.fromEntries(TEXTS.map((name) => [name, text(name)])),
    ...Object.fromEntries(NUMBERS.map((name) => [name, text(name) && Number(text(name))])),
    ...Object.fromEntries(SWITCHES.map((name) => [name, unlessConfigured(name, fields[name].checked, false)])),
  };
}

async function start() {
  await loading;
  const { run_id } = await call("POST", "/api/runs", { directory: fields.directory.value, options: givenOptions() });
  location.assign(`/runs/${run_id}`);
}

form.oninput = (event) => touched.add(event.target.name);
fields.directory.onchange = () => (loading = loadProject());
