// This hook reads vitest's state when vitest tells its reporters that the run has ended.
//
// It does not add --reporter, which would replace the reporters of the project's configuration.
"use strict";

const { readdirSync, realpathSync } = require("fs");
const { dirname, join } = require("path");
const { pathToFileURL } = require("url");
const report = require("./report.cjs");

function describe(error) {
  const frames = String(error.stack || "").split("\n").filter((line) => /^\s+at /.test(line));
  const own = frames.filter((line) => !/node_modules|node:|<anonymous>\)$/.test(line));
  return [`${error.name || "Error"}: ${error.message}`, error.diff, ...own].filter(Boolean).join("\n");
}

function addTask(path, task, titles) {
  const { state, errors = [] } = task.result || {};
  const message = state === "fail" ? errors.map(describe).join("\n") : "";
  if (task.tasks) {
    for (const child of task.tasks) addTask(path, child, [...titles, child.name]);
    if (message) report.add(path, titles, "failed", message, false);
  } else {
    const passed = task.fails ? "skipped" : "passed";
    report.add(path, titles, { pass: passed, fail: "failed" }[state] || "skipped", message);
  }
}

let hasEnded = false;

const onEnd = report.guarded((vitest) => {
  if (hasEnded) return;
  hasEnded = true;
  report.open();
  const projectOf = (file) => file.projectName || "";
  const files = [...vitest.state.getFiles()].sort((a, b) => projectOf(a).localeCompare(projectOf(b)));
  for (const file of files) addTask(file.filepath, file, []);
});

function watch(target) {
  const original = target.report;
  target.report = function (event) {
    if (event === "onFinished" || event === "onTestRunEnd") onEnd(this);
    return original.apply(this, arguments);
  };
}

async function attach(folder) {
  const load = (...parts) => import(pathToFileURL(join(folder, "dist", ...parts)).href);
  if (parseInt(require(join(folder, "package.json")).version) >= 3) {
    // vitest exports its class only from a chunk, whose name has a hash.
    const chunk = readdirSync(join(folder, "dist", "chunks")).find((name) => /^cli-api/.test(name));
    const exported = Object.values(await load("chunks", chunk));
    watch(exported.find((value) => value && value.name === "Vitest").prototype);
  } else {
    // Older versions do not export the class, but give its instance to the sequencer.
    const { prototype } = (await load("node.js")).BaseSequencer;
    const { sort } = prototype;
    prototype.sort = function () {
      watch(this.ctx);
      return sort.apply(this, arguments);
    };
  }
}

report.hideFromTests();
attach(dirname(realpathSync(process.argv[1]))).catch(() => {});
