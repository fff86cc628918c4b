// Writing what a runner does, line by line, so that a crash loses nothing.
"use strict";
// Bound now, since tests replace these with mocks.
const { openSync, writeSync, readFileSync } = require("fs");
const { stringify } = JSON;
const path = require("path");

const scratch = path.dirname(__dirname);
const settings = () => JSON.parse(readFileSync(path.join(scratch, "settings.json"), "utf8"));

// Whether the run is to do this: see `Options`.
function option(name) {
  try {
    return settings()[name];
  } catch (_) {
    return undefined;
  }
}

// Those that lie in the files to which the run is narrowed. All if none does, since running nothing may be an error.
function narrowed(items, fileOf) {
  const wanted = new Set(option("files"));
  const kept = items.filter((item) => wanted.has(fileOf(item)));
  return kept.length ? kept : items;
}

// Runners set their exit code in listeners of their own, so this comes after them all.
function exitWithZero() {
  const { emit } = process;
  process.emit = function (event) {
    const heard = emit.apply(this, arguments);
    if (event === "exit") process.exitCode = 0;
    return heard;
  };
}

// Tests, and the runners that they start, see the environment as the user set it.
function removeAdditions() {
  for (const [name, piece, separator] of settings().added) {
    const padded = separator + (process.env[name] || "") + separator;
    const rest = padded.split(separator + piece + separator).join(separator);
    if (rest === separator) delete process.env[name];
    else if (rest !== padded) process.env[name] = rest.slice(1, -1);
  }
}

function describe(error, field = "message") {
  try {
    return String((error && error[field]) || error || "").slice(0, field === "stack" ? 20000 : 4000);
  } catch (_) {
    return "";
  }
}

class Journal {
  constructor(runner) {
    const name = `${runner}-${process.pid}-${process.hrtime().join("-")}`;
    try {
      removeAdditions();
      this.descriptor = openSync(path.join(scratch, "journals", name), "a");
    } catch (_) {
      // Node's permission model, for one. The tests go on without results.
    }
    this.forgives = option("forgive");
    this.write({ event: "start", runner });
  }

  write(entry) {
    try {
      if (this.descriptor !== undefined) writeSync(this.descriptor, stringify(entry) + "\n");
    } catch (_) {
      // A journal without its end is read as incomplete.
      this.descriptor = undefined;
    }
  }

  test(file, titles, status, error) {
    // Jest gives the stack as part of the message.
    const message = describe(error).replace(/\n\s+at .*/g, "");
    this.failed = this.failed || status === "failed";
    this.write({ event: "test", file, name: titles.join(" > "), status, message, trace: describe(error, "stack") });
  }

  unloaded(file, error) {
    this.failed = true;
    this.write({ event: "unloaded", file, message: describe(error) });
  }

  end(stoppedEarly, isolated) {
    this.write({ event: "end", stopped_early: Boolean(stoppedEarly), isolated });
    if (this.forgives && this.failed) exitWithZero();
  }
}

module.exports = { Journal, exitWithZero, narrowed, option };
