// This module collects the results of one test runner, and writes them when its process exits.
"use strict";

const { writeFileSync } = require("fs");

const setting = JSON.parse(process.env.TREADLE_TEST_HOOK);
const file = `${setting.folder}/${Date.now()}-${process.pid}.json`;
const cwd = process.cwd();
const cases = [];
let isOpen = false;

// A runner that one of the tests starts must behave as usual, and must not report.
function hideFromTests() {
  delete process.env.TREADLE_TEST_HOOK;
  for (const [name, text] of Object.entries(setting.added)) {
    const value = (process.env[name] || "").replace(text, "");
    if (value) process.env[name] = value;
    else delete process.env[name];
  }
}

// A title may hold half of a surrogate pair, which is not valid in UTF-8.
const wellFormed = (key, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);

// A fault in a hook must not reach the test runner. The process then leaves no report.
const guarded = (action) => (...args) => {
  try {
    action(...args);
  } catch (error) {
    process.removeListener("exit", write);
    isOpen = true;
  }
};

const write = guarded(() => writeFileSync(file, JSON.stringify({ cwd, cases }, wellFormed)));

// After this call the process leaves a report, even if it has no results.
function open() {
  if (!isOpen) process.on("exit", write);
  isOpen = true;
}

// `titles` run from the outermost group to the test. A result that is no single test has no name.
function add(path, titles, status, message, isTest = titles.length > 0) {
  const name = isTest ? titles[titles.length - 1] : "";
  cases.push({ path, title: titles.join(" > "), name, status, message: message || "" });
}

module.exports = { add, guarded, hideFromTests, open };
