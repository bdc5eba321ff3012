// What a person does on the dashboard, and what every view of it must satisfy.
import assert from "node:assert/strict";
import axe from "axe-core";

/** @param {import("./chromium.js").Page} page */
export function stepsOn(page) {
  /** @param {string} label */
  const press = async (label, within = "") => {
    await page.waitForFunction(
      (label, within) => {
        const button = [...document.querySelectorAll(`${within} button`)].find((one) => one.textContent?.startsWith(label));
        if (button instanceof HTMLElement) button.focus();
        return button === document.activeElement;
      },
      {},
      label,
      within,
    );
    await page.keyboard.press("Enter");
  };
  /** @param {string} selector @param {string} text */
  const shows = (selector, text) =>
    page.waitForFunction((selector, text) => document.querySelector(selector)?.textContent?.includes(text), {}, selector, text);
  const closeBug = async () => {
    await page.keyboard.press("Escape");
    await page.waitForFunction(() => !location.hash.includes("bug="));
  };
  /** @param {string} view */
  const isSound = async (view) => {
    for (const [scheme, width] of /** @type {const} */ ([["dark", 340], ["light", 1200]])) {
      await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: scheme }, { name: "prefers-reduced-motion", value: "reduce" }]);
      await page.setViewport({ width, height: 900 });
      assert.equal(await page.$$eval("html, dialog", (all) => all.some((one) => one.scrollWidth > innerWidth)), false, `${view} overflows`);
      await page.evaluate(axe.source);
      const { violations } = /** @type {axe.AxeResults} */ (await page.evaluate("axe.run({ preload: false })"));
      assert.deepEqual(violations.map(({ id, nodes }) => `${view}, ${scheme}: ${id}: ${nodes[0].html}`), []);
    }
  };
  return { press, shows, closeBug, isSound };
}
