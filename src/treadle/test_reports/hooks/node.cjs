// This hook listens to the events of node's own test runner.
//
// It does not add --test-reporter, which old versions refuse, and which replaces the usual output.
"use strict";

const { EventEmitter } = require("events");
const { resolve } = require("path");
const { Readable } = require("stream");
const { fileURLToPath } = require("url");
const report = require("./report.cjs");

const titles = [];
let outermostFile = "";

function pathOf(data) {
  const file = data.file || process.argv[1];
  return file.startsWith("file:") ? fileURLToPath(file) : resolve(file);
}

function describe(error) {
  const cause = error.cause || error;
  const lines = String(cause.stack || cause.message || cause).split("\n");
  return lines.filter((line) => !/^\s+at .*\bnode:/.test(line)).join("\n");
}

const errorOutput = new Map();

function onEnd(data, hasPassed) {
  const { type, error } = data.details || {};
  const excuse = data.skip || data.todo;
  const status = excuse ? "skipped" : hasPassed ? "passed" : "failed";
  const message = excuse ? (excuse === true ? "" : excuse) : error ? describe(error) : "";
  const own = [...titles.slice(0, data.nesting), data.name];
  if (data.nesting === 0 && resolve(data.name) === outermostFile) {
    const output = hasPassed ? "" : errorOutput.get(outermostFile);
    report.add(outermostFile, [], status, output || message);
  } else if (type !== "suite") {
    report.add(outermostFile, own, status, message);
  } else if (excuse || (error && error.failureType !== "subtestsFailed")) {
    report.add(outermostFile, own, status, message, false);
  }
}

let isHidden = false;

const onEvent = report.guarded((type, data) => {
  if (!isHidden) report.hideFromTests();
  isHidden = true;
  report.open();
  if (type === "test:start") {
    titles[data.nesting] = data.name;
    if (data.nesting === 0) outermostFile = pathOf(data);
  } else if (type === "test:stderr") {
    const path = pathOf(data);
    errorOutput.set(path, ((errorOutput.get(path) || "") + data.message).slice(-4000));
  } else if (type === "test:pass" || type === "test:fail") {
    onEnd(data, type === "test:pass");
  }
});

Object.defineProperty(Readable.prototype, "emit", {
  configurable: true,
  writable: true,
  value: function emit(type, data) {
    if (typeof type === "string" && type.startsWith("test:")) {
      if (this.constructor.name === "TestsStream") onEvent(type, data);
    }
    return EventEmitter.prototype.emit.apply(this, arguments);
  },
});
