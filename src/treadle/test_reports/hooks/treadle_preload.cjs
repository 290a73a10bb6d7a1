// Every node process of a gate loads this file, so it uses old syntax and does very little.
"use strict";

function runnerOfThisProcess() {
  if (process.execArgv.indexOf("--test") >= 0) return "node";
  var script = require("fs").realpathSync(process.argv[1]);
  if (/\/vitest\/vitest\.mjs$/.test(script)) return "vitest";
  if (/\/node_modules\/(jest|jest-cli|react-scripts|@craco\/craco)\//.test(script)) return "jest";
  // A file that uses node:test also runs its tests when node is given it as a script.
  var fromHere = require("path").relative(process.cwd(), script);
  if (/test|spec/i.test(fromHere) && !/node_modules/.test(script)) return "node";
}

try {
  var runner = process.env.TREADLE_TEST_HOOK && runnerOfThisProcess();
  if (runner && require("worker_threads").isMainThread) require("./" + runner + ".cjs");
} catch (error) {
  // The process has no script or is too old. It then runs as usual, and gives no report.
}
