// Writing what a runner does, line by line, so that a crash loses nothing.
"use strict";
// Bound now, since tests replace these with mocks.
const { openSync, writeSync, readFileSync } = require("fs");
const { stringify } = JSON;
const path = require("path");

const scratch = path.dirname(__dirname);

// Tests, and the runners that they start, see the environment as the user set it.
function removeAdditions() {
  for (const [name, piece, separator] of JSON.parse(readFileSync(path.join(scratch, "settings.json"), "utf8")).added) {
    const padded = separator + (process.env[name] || "") + separator;
    const rest = padded.split(separator + piece + separator).join(separator);
    if (rest === separator) delete process.env[name];
    else if (rest !== padded) process.env[name] = rest.slice(1, -1);
  }
}

function describe(error) {
  try {
    return String((error && error.message) || error || "").slice(0, 2000);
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
    this.write({ event: "test", file, name: titles.join(" > "), status, message: describe(error) });
  }

  unloaded(file, error) {
    this.write({ event: "unloaded", file, message: describe(error) });
  }

  end(stoppedEarly) {
    this.write({ event: "end", stopped_early: Boolean(stoppedEarly) });
  }
}

module.exports = { Journal };
