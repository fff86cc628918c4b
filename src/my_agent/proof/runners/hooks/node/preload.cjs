// Loaded into every Node process of a check. Attaches the hook for the runner that the process turns out to be.
"use strict";
const { realpathSync } = require("fs");
const Module = require("module");

function mainScript() {
  try {
    return realpathSync(require.resolve(process.argv[1]));
  } catch (_) {
    return "";
  }
}

// Jest and Mocha are started by many programs of other names, so they are known by what gets loaded.
function watchLoading() {
  const load = Module._load;
  Module._load = function (request, parent) {
    const loaded = load.apply(this, arguments);
    if (request === "jest-config" && /@jest[\\/+]core/.test(parent && parent.filename)) {
      return require("./jest.cjs").withReporter(loaded);
    }
    if (typeof loaded === "function" && /mocha(\.c?js)?$/.test(request) && loaded.Runner) {
      require("./mocha.cjs").attach(loaded);
    }
    return loaded;
  };
}

const startsTestFiles = process.execArgv.includes("--test") && !process.env.NODE_TEST_CONTEXT;
if (startsTestFiles) {
  const { exitWithZero, option } = require("./journal.cjs");
  if (option("forgive")) exitWithZero();
} else if (require("worker_threads").isMainThread) {
  const script = mainScript();
  const ava = /^(.*[\\/]ava)[\\/](entrypoints[\\/])?cli\.m?js$/.exec(script);
  if (/[\\/]vitest[\\/]vitest\.mjs$/.test(script)) require("./vitest.cjs").attach(script);
  else if (ava) require("./ava.cjs").attach(ava[1]);
  else if (!require("./node_test.cjs").attach(script)) watchLoading();
}
