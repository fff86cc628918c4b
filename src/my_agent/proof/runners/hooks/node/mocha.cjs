// A journal from Mocha's events. Mocha takes one reporter, which stays the user's.
"use strict";
const { Journal, narrowed, option } = require("./journal.cjs");

const attached = new WeakSet();
// The first Mocha of a process. Any other was made by a test.
let outer;
let journal;

function begin(mocha) {
  if (outer) return;
  outer = mocha;
  journal = new Journal("mocha");
  if (option("keep_going")) mocha.options.bail = false;
  let loading;
  mocha.suite.on("pre-require", (_context, file) => (loading = file));
  mocha.suite.on("post-require", () => (loading = undefined));
  return (error) => {
    if (loading) {
      journal.unloaded(loading, error);
      journal.end(true);
    }
  };
}

// Every file is still loaded, since any may hold hooks or set-up for the others.
function narrow(runner) {
  const all = [];
  runner.suite.eachTest((test) => all.push(test));
  const kept = new Set(narrowed(all, (test) => test.file));
  if (kept.size === all.length) return;
  for (const suite of new Set(all.map((test) => test.parent))) suite.tests = suite.tests.filter((test) => kept.has(test));
  runner.total = runner.grepTotal(runner.suite);
}

function follow(runner, options) {
  const blocked = new WeakSet();
  const written = new Set();
  let failed = false;
  const write = (test, status, error) => {
    written.add(test);
    journal.test(test.file || "", test.titlePath(), status, error);
  };
  if (option("keep_going")) runner.on("suite", (suite) => suite.bail && suite.bail(false));
  const selected = (test) => !runner._grep || test.fullTitle().search(runner._grep) >= 0 !== Boolean(runner._invert);

  runner.on("pass", (test) => write(test, options.dryRun ? "skipped" : "passed"));
  runner.on("pending", (test) => write(test, "skipped"));
  runner.on("fail", (failure, error) => {
    failed = true;
    // Mocha says nothing of the tests that a failed hook keeps from running.
    const waiting = [];
    if (failure.type === "hook" && failure.parent && failure.parent.eachTest) {
      failure.parent.eachTest((test) => {
        if (!test.state && !test.isPending() && !blocked.has(test) && selected(test)) waiting.push(test);
      });
    }
    for (const test of waiting.length ? waiting : [failure]) {
      if (!blocked.has(test)) write(test, "failed", error);
      blocked.add(test);
    }
  });
  runner.once("end", () => journal.end(failed && (options.bail || written.size < runner.total)));
}

function attach(Mocha) {
  if (attached.has(Mocha)) return;
  attached.add(Mocha);
  const { loadFilesAsync, run } = Mocha.prototype;
  let followed = false;

  if (loadFilesAsync) {
    Mocha.prototype.loadFilesAsync = function () {
      const onFailure = begin(this);
      const loaded = loadFilesAsync.apply(this, arguments);
      if (onFailure) loaded.catch(onFailure);
      return loaded;
    };
  }
  Mocha.prototype.run = function () {
    const onFailure = begin(this);
    if (this !== outer || followed) return run.apply(this, arguments);
    followed = true;
    // The reporter is made before the first event, and is handed the runner.
    const Reporter = this._reporter;
    this._reporter = function (runner, options) {
      narrow(runner);
      follow(runner, options);
      return new Reporter(runner, options);
    };
    try {
      return run.apply(this, arguments);
    } catch (error) {
      if (onFailure) onFailure(error);
      throw error;
    } finally {
      this._reporter = Reporter;
    }
  };
}

module.exports = { attach };
