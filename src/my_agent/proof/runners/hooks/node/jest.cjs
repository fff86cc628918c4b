// A Jest reporter that writes a journal. It joins the configured reporters, which --reporters would replace.
"use strict";
const { Journal, narrowed, option } = require("./journal.cjs");

let journal;
let running = false;

class Reporter {
  onRunStart() {
    running = true;
    this.files = 0;
    this.crashed = false;
  }

  onTestResult(test, result) {
    const { displayName } = test.context.config;
    const project = displayName ? [`[${displayName.name || displayName}]`] : [];
    const error = result.testExecError;
    this.files += 1;
    for (const each of result.testResults) {
      const ran = each.status === "failed" || (each.status === "passed" && !each.failing);
      const titles = [...project, ...each.ancestorTitles, each.title];
      journal.test(test.path, titles, ran ? each.status : "skipped", (each.failureMessages || [])[0]);
    }
    if (!error) return;
    if (/Jest worker encountered|jest worker process|Call retries were exceeded/.test(error.message)) this.crashed = true;
    else if (result.testResults.length) journal.test(test.path, project, "failed", error);
    else journal.unloaded(test.path, error);
  }

  onRunComplete(_contexts, totals) {
    if (!this.crashed) journal.end(this.files < totals.numTotalTestSuites);
  }

  getLastError() {}
}

// The sequencer has the last word on which files run. One that cannot be loaded here runs them all.
function narrow(sequencer) {
  try {
    const loaded = require(sequencer);
    const { prototype } = loaded.default || loaded;
    const { sort } = prototype;
    prototype.sort = function (tests) {
      return sort.call(this, narrowed(tests, (test) => test.path));
    };
  } catch (_) {}
}

Reporter.withReporter = (jestConfig) => {
  const add = (read) => {
    if (journal) return read;
    journal = new Journal("jest");
    // With no test to run, Jest leaves before it makes any reporter.
    process.on("exit", () => running || journal.end(false));
    if ((option("files") || []).length) narrow(read.globalConfig.testSequencer);
    const reporters = [...(read.globalConfig.reporters || [["default", {}]]), [__filename, {}]];
    const bail = option("keep_going") ? 0 : read.globalConfig.bail;
    return { ...read, globalConfig: Object.freeze({ ...read.globalConfig, reporters, bail }) };
  };
  function readConfigs(...given) {
    const read = jestConfig.readConfigs(...given);
    return read.then ? read.then(add) : add(read);
  }
  return Object.create(jestConfig, { readConfigs: { value: readConfigs, enumerable: true } });
};

module.exports = Reporter;
