import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

/** @typedef {import("puppeteer-core").Page} Page */

/** Opens the report named on the command line. @param {(page: Page) => Promise<void>} use */
export const withReport = (use) => withPage(pathToFileURL(process.argv[2]).href, use);

/**
 * Any error, dialog or request beyond `address` fails the test. A refusal by the daemon's API does not.
 * @param {string} address @param {(page: Page) => Promise<void>} use
 */
export async function withPage(address, use) {
  const find = "command -v chromium chromium-browser google-chrome || command -v google-chrome";
  const browser = await puppeteer.launch({
    executablePath: process.env.CHROME ?? execFileSync("sh", ["-c", find], { encoding: "utf8" }).split("\n")[0],
    args: ["--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    pipe: true,
    // The tests' own TLS proxy has a certificate from their own authority.
    acceptInsecureCerts: address.startsWith("https:"),
    timeout: 120_000,
  });
  try {
    const page = await browser.newPage();
    /** @type {string[]} */
    const faults = [];
    page.setDefaultTimeout(120_000);
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (message) => /status of 40[19]/.test(message.text()) || faults.push(message.text()));
    page.on("dialog", (dialog) => dialog.dismiss().then(() => faults.push("a dialog opened")));
    page.on("request", (request) => /^(file|https?):/.test(request.url()) && !request.url().startsWith(address) && faults.push(request.url()));
    await page.setViewport({ width: 1200, height: 900 });
    await page.goto(address);
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

/** @param {Page} page @param {string} selector */
export const texts = (page, selector) => page.$$eval(selector, (all) => all.map((one) => one.textContent));

/** Waits for the line above the list to begin with `start`. @param {Page} page @param {string} start */
export const statusIs = (page, start) =>
  page.waitForFunction((start) => document.querySelector("#status")?.textContent?.startsWith(start), {}, start);
