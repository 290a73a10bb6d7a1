// This hook sees each file's results as jest adds them up.
//
// It does not add --reporters, which would replace the reporters of the project's configuration.
"use strict";

const Module = require("module");
const report = require("./report.cjs");

const onFile = report.guarded((result) => {
  const path = result.testFilePath;
  for (const test of result.testResults) {
    const status = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
    const lines = status === "failed" ? test.failureMessages.join("\n").split("\n") : [];
    const message = lines.filter((line) => !/^\s+at .*(node_modules|node:|<anonymous>\)$)/.test(line));
    report.add(path, [...test.ancestorTitles, test.title], status, message.join("\n"));
  }
  if (result.testExecError) {
    report.add(path, [], "failed", result.failureMessage || result.testExecError.message);
  }
});

const load = Module._load;
Module._load = function (request) {
  const loaded = load.apply(this, arguments);
  if (request !== "@jest/test-result") return loaded;
  report.hideFromTests();
  report.open();
  const addResult = (total, result) => {
    onFile(result);
    return loaded.addResult(total, result);
  };
  return { ...loaded, __esModule: true, addResult };
};
