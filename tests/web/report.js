// Uses the sample report of tests/integration/html_report.rs as a person would.
import assert from "node:assert/strict";
import axe from "axe-core";
import { statusIs, texts, withReport } from "./chromium.js";

await withReport(async (page) => {
  const titles = () => texts(page, "summary .title");

  // Causes, the most important first, each in context.
  assert.deepEqual(await titles(), ["/privacy", "garbled text", "javascript:alert(1)"]);
  assert.deepEqual(await texts(page, ".bar b"), ["60", "1", "1"]);
  await page.waitForSelector(".place");
  assert.deepEqual(await texts(page, "details.error mark"), Array(3).fill("/privacy"));
  await page.click("details .more");
  assert.equal((await texts(page, "details.error .place")).length, 53);

  // The chart and the severities filter, and the address remembers them.
  await page.click(".bar[value=encoding-artifact]");
  await page.reload();
  await page.waitForSelector("mark");
  assert.deepEqual([await titles(), await texts(page, "mark")], [["garbled text"], ["Ã¡", "Ã©"]]);
  assert.deepEqual(await texts(page, ".fix"), ["á", "é"]);
  await page.click("[name=severity][value=error]");
  assert.deepEqual(await texts(page, ".empty"), ["Nothing matches these filters."]);

  // The keyboard alone.
  await page.keyboard.press("Escape");
  await page.keyboard.press("/");
  await page.keyboard.type("BLOG/7");
  await statusIs(page, "2 causes on 1 page");
  await page.keyboard.press("Tab");
  await page.keyboard.press("j");
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await page.waitForSelector("details.warning:not([open])");
  await page.keyboard.press("Escape");

  await page.click("[value=pages]");
  assert.equal((await titles())[0], "/blog/7");
  assert.equal((await titles()).length, 50);

  for (const view of ["causes", "pages", "unverified"]) {
    await page.click(`[value=${view}]`);
    await page.$$eval("details", (all) => all.forEach((details) => (details.open = true)));
    await page.waitForFunction(() => !document.querySelector("details:not(:has(.body))"));

    // A site's markup is shown, and makes no element or link.
    assert.equal(await page.$$eval("img, script, a:not([href^='https://'])", (all) => all.length), 2);
    assert.doesNotMatch(await page.$eval("main", (main) => main.innerText), /\u202e/);
    if (view !== "pages") assert.match((await texts(page, "#results")).join(), /<\/script><img src=x.*"'&amp;/);

    for (const [scheme, width] of /** @type {const} */ ([["light", 1200], ["dark", 340]])) {
      await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: scheme }]);
      await page.setViewport({ width, height: 900 });
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth > innerWidth), false, `${view} overflows`);
      await page.evaluate(axe.source);
      const { violations } = /** @type {axe.AxeResults} */ (await page.evaluate("axe.run({ preload: false })"));
      assert.deepEqual(violations.map(({ id, nodes }) => `${view}, ${scheme}: ${id}: ${nodes[0].html}`), []);
    }
  }

  await page.setJavaScriptEnabled(false);
  await page.reload();
  assert.equal((await texts(page, ".plain .title"))[0], "/privacy: 404 Not Found");
  assert.equal(await page.$$eval("img", (all) => all.length), 0);
});
