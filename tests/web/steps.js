// What a person does on the dashboard, and what every view of it must satisfy.
import assert from "node:assert/strict";
import axe from "axe-core";

/**
 * On a `phone`, the window is narrow and every button is reached with the Tab key. On a `desktop`, buttons are clicked.
 * @param {import("./chromium.js").Page} page @param {string} device
 */
export function stepsOn(page, device = "desktop") {
  const viewport = { width: device === "phone" ? 340 : 1200, height: 900 };
  /** @param {string} label */
  const press = async (label, within = "") => {
    const find = `[...document.querySelectorAll(${JSON.stringify(`${within} :is(button, a)`)})]
      .find((one) => one.textContent.startsWith(${JSON.stringify(label)}) && one.checkVisibility())`;
    await page.waitForFunction(find);
    if (device !== "phone") return page.locator(/** @type {() => Element} */ (new Function(`return ${find}`))).click();
    for (let tabs = 0; !(await page.evaluate(`${find} === document.activeElement`)); tabs++) {
      assert.ok(tabs < 200, `the Tab key does not reach "${label}"`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  /** @param {string} selector @param {string} text */
  const shows = (selector, text) =>
    page
      .waitForFunction((selector, text) => document.querySelector(selector)?.textContent?.includes(text), {}, selector, text)
      .catch(async () => assert.fail(`${selector} does not show "${text}":\n${await page.evaluate(() => document.body.innerText)}`));
  /** Waits for the list to have exactly these entries. @param {string[]} titles */
  const lists = (...titles) =>
    page
      .waitForFunction((titles) => `${[...document.querySelectorAll("#results .thing h2")].map((one) => one.textContent)}` === titles, {}, `${titles}`)
      .catch(async () => assert.fail(`the list is not ${titles}:\n${await page.evaluate(() => document.body.innerText)}`));
  /** Fails if the page has a command that a button replaces, or one of the project's own terms. */
  const isPlain = async () =>
    assert.doesNotMatch(await page.evaluate(() => document.body.innerText), /sitemend (bugs|heal|undo)|\s--[a-z]|Http|\b(lane|pull|pool|drain|owner|strike|witness|proposal|bug)s?\b/);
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
    await page.setViewport(viewport);
    await isPlain();
  };
  return { viewport, press, shows, lists, closeBug, isPlain, isSound };
}
