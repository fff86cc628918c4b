// A journal from `node:test`, written by the process that runs one test file.
// A reporter in NODE_OPTIONS would be simpler, but Node refuses to start if the command names one as well.
"use strict";
const { readFileSync, statSync } = require("fs");
const { resolve } = require("path");
const { Readable } = require("stream");
const { Journal, exitWithZero, option } = require("./journal.cjs");

function usesNodeTest(file) {
  try {
    return !file.includes("node_modules") && statSync(file).size < 2e6 && /["']node:test["']/.test(readFileSync(file, "utf8"));
  } catch (_) {
    return false;
  }
}

// Returns whether this process is one of node:test's.
function attach(file) {
  const child = Boolean(process.env.NODE_TEST_CONTEXT);
  const declaresTests = usesNodeTest(file);
  if (!child && !declaresTests) return false;

  let journal, stream, crash;
  let tests = 0, failures = 0;
  let finished = false, drained = false, startsFiles = false, unloaded = false;
  const open = () => journal || (journal = new Journal("node"));
  const titles = [], unexplained = [];
  const wanted = option("files") || [];
  if (child && wanted.length && !wanted.includes(file)) process.exit(0);
  // The journal ends while the process is exiting, which is too late to arrange this.
  if (!child && option("forgive")) exitWithZero();
  if (child) open();

  function record(type, data) {
    if (type === "test:start") {
      titles.length = data.nesting;
      titles.push(data.name);
      unexplained[data.nesting] = true;
    } else if (type === "test:plan" && data.nesting === 0) {
      finished = true;
    } else if (type === "test:pass" || type === "test:fail") {
      const { error, type: kind } = data.details || {};
      const excused = [data.skip, data.todo, data.expectFailure].some((mark) => mark !== undefined && mark !== false);
      const status = excused ? "skipped" : type === "test:pass" ? "passed" : "failed";
      // A suite is no test, but a failure of its own hooks or body must show.
      if (kind !== "suite" || (status !== "passed" && unexplained[data.nesting])) {
        tests += 1;
        open().test(file, [...titles.slice(0, data.nesting), data.name], status, (error && error.cause) || error);
      }
      if (status === "failed") {
        failures += 1;
        unexplained.fill(false, 0, data.nesting);
      }
    }
  }

  // Every event for the reporters passes through a stream of this class.
  const { emit } = Readable.prototype;
  Object.defineProperty(Readable.prototype, "emit", {
    configurable: true,
    writable: true,
    value(type, data) {
      if (typeof type === "string" && type.startsWith("test:") && this.constructor.name === "TestsStream") {
        // A script that calls run() hears again what its children write in their own journals.
        if (!stream && !child) startsFiles = data.file !== file && resolve(String(data.name)) === data.file;
        stream = this;
        if (!startsFiles && !unloaded) {
          open();
          record(type, data);
        }
      }
      return emit.apply(this, arguments);
    },
  });

  process.on("uncaughtExceptionMonitor", (error) => {
    crash = crash || error;
    // Some versions die of this with no exit event, and others go on to run the tests declared before it.
    if (declaresTests && !tests && !unloaded && process.mainModule && !process.mainModule.loaded) {
      unloaded = true;
      open().unloaded(file, error);
      journal.end(false);
    }
  });
  process.on("beforeExit", () => (drained = true));
  process.on("exit", (code) => {
    if (startsFiles || unloaded || (!journal && !crash)) return;
    const failed = Boolean(code || process.exitCode);
    if (declaresTests && !tests && crash) {
      open().unloaded(file, crash);
    } else if (!declaresTests && !stream) {
      // Node counts a plain script as one test.
      if (!failed && !drained) return;
      journal.test(file, [], failed ? "failed" : "passed", crash);
    } else if (stream ? !finished : !drained) {
      return;
    } else if (failed && !failures) {
      journal.test(file, [], "failed", crash);
    }
    journal.end(false, child);
  });
  return true;
}

module.exports = { attach };
