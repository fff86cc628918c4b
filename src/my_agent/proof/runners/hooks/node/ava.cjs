// Writing a journal from AVA's events. Its TAP names no files, and changes every title when a second file appears.
"use strict";
const path = require("path");
const { pathToFileURL } = require("url");
const { Journal } = require("./journal.cjs");

const OUTSIDE_TESTS = ["hook-failed", "uncaught-exception", "unhandled-rejection", "process-exit", "internal-error"];

function errorOf({ err = {}, type }) {
  const details = (err.formattedDetails || err.values || []).map((each) => `${each.label} ${each.formatted}`);
  return { message: [err.message, ...details, err.formattedError].join(" ").trim() || type, stack: err.stack };
}

function follow(RunStatus) {
  const { emitStateChange, suggestExitCode } = RunStatus.prototype;
  let journal;
  let timedOut = false;
  RunStatus.prototype.emitStateChange = function (event) {
    journal = journal || new Journal("ava");
    const { type, testFile, title } = event;
    if (type === "test-passed") journal.test(testFile, [title], event.knownFailing ? "skipped" : "passed");
    else if (type === "test-failed") journal.test(testFile, [title], "failed", errorOf(event));
    else if (type === "selected-test" && (event.skip || event.todo)) journal.test(testFile, [title], "skipped");
    else if (testFile && OUTSIDE_TESTS.includes(type)) journal.unloaded(testFile, errorOf(event));
    timedOut = timedOut || type === "timeout" || type === "interrupt";
    return emitStateChange.apply(this, arguments);
  };
  RunStatus.prototype.suggestExitCode = function () {
    const { stats } = this;
    const failedFast = stats.failFastEnabled && (stats.remainingTests > 0 || stats.finishedWorkers < stats.files);
    if (journal && !timedOut) journal.end(failedFast, true);
    return suggestExitCode.apply(this, arguments);
  };
}

// AVA loads this module too, and reads its settings and looks for files before the first event.
exports.attach = (folder) => {
  import(pathToFileURL(path.join(folder, "lib", "run-status.js")).href).then(
    (loaded) => follow(loaded.default),
    () => {},
  );
};
