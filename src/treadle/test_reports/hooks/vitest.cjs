// This hook reads vitest's state when vitest tells its reporters that the run has ended.
//
// It does not add --reporter, which would replace the reporters of the project's configuration.
"use strict";

const { existsSync, readdirSync, realpathSync } = require("fs");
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

function watch(exported) {
  const { prototype } = Object.values(exported).find((value) => value && value.name === "Vitest");
  const original = prototype.report;
  prototype.report = function (event) {
    if (event === "onFinished" || event === "onTestRunEnd") onEnd(this);
    return original.apply(this, arguments);
  };
}

report.hideFromTests();
// vitest exports the class only from a chunk, whose name has a hash and whose folder has changed.
const dist = join(dirname(realpathSync(process.argv[1])), "dist");
for (const folder of [join(dist, "chunks"), join(dist, "vendor")].filter(existsSync)) {
  for (const name of readdirSync(folder).filter((name) => name.startsWith("cli-api"))) {
    import(pathToFileURL(join(folder, name)).href).then(watch).catch(() => {});
  }
}
