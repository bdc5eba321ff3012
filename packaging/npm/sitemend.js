#!/usr/bin/env node
// Runs the binary that npm installed for this platform, and ends as it does.
"use strict";

const { spawn } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { constants } = require("node:os");
const { join } = require("node:path");
const { isatty } = require("node:tty");

/** @type {NodeJS.Signals[]} */
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
const BUILD_IT = "On another Linux or macOS, build it with cargo, as its README says.";

/**
 * Exits as sitemend does when it cannot run. Exit 1 would mean findings.
 * @param {string} cause
 * @param {string} help
 * @returns {never}
 */
function fail(cause, help) {
  console.error(`error: ${cause}\n${help}`);
  process.exit(2);
}

/** Whether this is a Linux without glibc, such as Alpine. */
function isMusl() {
  if (process.platform !== "linux") return false;
  const report = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (process.report.getReport());
  return !report.header.glibcVersionRuntime;
}

function failOnMusl() {
  if (isMusl()) fail("sitemend has no binary for Linux with musl, as Alpine is.", `Use a Debian image. ${BUILD_IT}`);
}

/** @returns {string} */
function findBinary() {
  /** @type {{ optionalDependencies: Record<string, string> }} */
  const manifest = JSON.parse(readFileSync(join(__dirname, "package.json"), "utf8"));
  const platforms = Object.keys(manifest.optionalDependencies).map((name) => name.split("/")[1]);
  const platform = `${process.platform}-${process.arch}`;
  if (!platforms.includes(platform)) {
    fail(
      `sitemend has no binary for ${platform}, only for ${platforms.join(", ")}.`,
      process.platform === "win32" ? "On Windows, run it in WSL." : BUILD_IT,
    );
  }
  try {
    return require.resolve(`@sitemend/${platform}/sitemend`);
  } catch {
    failOnMusl();
    fail(
      `the package @sitemend/${platform}, which holds the binary, is not installed.`,
      "Install sitemend again on this machine, without --omit=optional.",
    );
  }
}

const binary = findBinary();
// A terminal sends Ctrl-C to the binary too, and a second one would make it quit without saving its work.
const isAtTerminal = [0, 1, 2].some((descriptor) => isatty(descriptor));
for (const signal of SIGNALS) {
  process.on(signal, () => {
    if (signal !== "SIGINT" || !isAtTerminal) child.kill(signal);
  });
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => {
  failOnMusl();
  fail(`cannot run ${binary}: ${error.message}`, "Install sitemend again.");
});
child.on("exit", (code, signal) => {
  if (!signal) process.exit(code);
  // The exit code stands in for a signal that Node ignores, such as SIGPIPE.
  process.exitCode = 128 + constants.signals[signal];
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
