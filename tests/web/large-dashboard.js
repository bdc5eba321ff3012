// A daemon with a token, and with so many bugs that half of them have one cause and the rest one each.
import assert from "node:assert/strict";
import { statusIs, texts, withPage } from "./chromium.js";

const [address, bugs] = [process.argv[2], Number(process.argv[3])];

await withPage(address, async (page) => {
  /** @param {string} what @param {() => Promise<unknown>} step */
  const timed = async (what, step) => {
    const start = performance.now();
    await step();
    console.log(`${what}: ${Math.round(performance.now() - start)} ms`);
  };
  const isListed = () => statusIs(page, `${(bugs / 2 + 1).toLocaleString("en")} things to fix`);

  await page.waitForSelector("#login:not([hidden])");
  await page.keyboard.type("wrong\n");
  await page.waitForSelector("#refused:not(:empty)");
  await page.keyboard.type("the-owners-long-token\n");
  await isListed();
  await timed("load", () => page.reload().then(isListed));
  assert.equal((await texts(page, "#results .title"))[0], "/footer/");

  await timed("unfold", () => page.click(".pages .more").then(() => page.waitForSelector(".pages li:nth-child(50)")));
  await page.locator("#results > .more").click();
  await page.waitForFunction(() => document.querySelectorAll("#results .thing").length === 20);
  assert.ok((await page.$$("*")).length < 1500);
  await page.click("#search");
  await timed("filter", () => page.keyboard.sendCharacter("/p1999/").then(() => statusIs(page, "1 thing to fix,")));
  await timed("open a bug", () => page.click(".pages button").then(() => page.waitForSelector("dialog[open] .place")));
});
