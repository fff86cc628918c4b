// A Vitest reporter that writes a journal. It joins the configured reporters, which --reporter would replace.
"use strict";
const { readFileSync } = require("fs");
const { dirname, join } = require("path");
const { pathToFileURL } = require("url");
const { Journal, narrowed, option } = require("./journal.cjs");

const firstError = (task) => task.result && (task.result.errors || [])[0];
const state = (task) => task.result && task.result.state;

// Returns whether a failure was written.
function record(journal, file, task, titles, setUpError) {
  if (task.type !== "suite") {
    const failed = state(task) === "fail" || (Boolean(setUpError) && task.mode !== "todo");
    // The run ended before it, or in the middle of it.
    if (!failed && task.mode === "run" && ["run", undefined].includes(state(task))) return false;
    const status = failed ? "failed" : state(task) === "pass" && !task.fails ? "passed" : "skipped";
    journal.test(file, titles, status, firstError(task) || setUpError);
    return failed;
  }
  // When a beforeAll hook fails, Vitest marks every test below it as skipped.
  const ran = (each) => (each.tasks ? each.tasks.some(ran) : ["pass", "fail"].includes(state(each)));
  const error = setUpError || (ran(task) ? undefined : firstError(task));
  const below = task.tasks.map((each) => record(journal, file, each, [...titles, each.name], error));
  if (below.includes(true) || state(task) !== "fail") return below.includes(true);
  journal.test(file, titles, "failed", firstError(task));
  return true;
}

function isolates({ isolate, pool, poolOptions, poolMatchGlobs, browser }) {
  const own = (poolOptions || {})[pool] || {};
  const shares = own.isolate === false || own.singleFork || own.singleThread || (poolMatchGlobs || []).length;
  return isolate === true && ["forks", "threads"].includes(pool) && !shares && !(browser || {}).enabled;
}

function reporter(vitest) {
  const journal = new Journal("vitest");
  let ended = false;
  const configs = [vitest, ...(vitest.projects || [])].map(({ config }) => config);
  if (option("keep_going")) for (const config of configs) config.bail = 0;
  const { runFiles } = vitest;
  vitest.runFiles = (specs, ...rest) => runFiles.call(vitest, narrowed(specs, (spec) => spec.moduleId || spec[1]), ...rest);
  function finish() {
    if (ended) return;
    ended = true;
    const files = vitest.state.getFiles();
    for (const file of files) {
      if (state(file) === "fail" && !file.tasks.length) journal.unloaded(file.filepath, firstError(file));
      else record(journal, file.filepath, file, file.projectName ? [`[${file.projectName}]`] : []);
    }
    const errors = vitest.state.getUnhandledErrors();
    // These fail the run without failing any test.
    if (errors.length) journal.test("", ["Vitest: unhandled errors"], "failed", errors[0]);
    const bailed = vitest.config.bail > 0 && files.some((file) => state(file) === "fail");
    const unfinished = files.some((file) => file.mode !== "skip" && ["run", "queued", undefined].includes(state(file)));
    if (bailed || !unfinished) journal.end(bailed, configs.every(isolates));
  }
  // Version 3 replaced the first with the second.
  return { onFinished: finish, onTestRunEnd: finish };
}

function attach(script) {
  const folder = dirname(script);
  const { version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const entry = version.localeCompare("4.1", "en", { numeric: true }) < 0 ? "reporters.js" : "node.js";
  let joined = false;
  // Vitest is still reading its configuration when this import ends. Each built-in reporter then brings ours along.
  import(pathToFileURL(join(folder, "dist", entry)).href)
    .then(({ ReportersMap }) => {
      for (const { prototype } of new Set(Object.values(ReportersMap))) {
        const { onInit } = prototype;
        prototype.onInit = function (vitest) {
          if (!joined) vitest.reporters.push(reporter(vitest));
          joined = true;
          return onInit && onInit.apply(this, arguments);
        };
      }
    })
    .catch(() => {});
}

module.exports = { attach };
