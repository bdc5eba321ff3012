// A client on the dashboard of tests/e2e/daemon/site_tokens.rs, with each kind of site token.
import assert from "node:assert/strict";
import { statusIs, texts, withPage } from "./chromium.js";
import { stepsOn } from "./steps.js";

const [address, readOnly, deciding] = process.argv.slice(2);

await withPage(address, async (page) => {
  const { press, shows, closeBug, isSound } = stepsOn(page);
  const buttons = () => texts(page, "#overview button, #results .buttons button, .candidate button, #beside .line button, #bug[open] .buttons button");

  await page.waitForSelector("#login:not([hidden])");
  await page.keyboard.type(`${readOnly}\n`);
  await shows("#overview .head", "Read-only");
  assert.doesNotMatch(await page.content(), /neighbour/);
  await statusIs(page, "3 need your decision");
  assert.deepEqual(await buttons(), []);
  await page.goto(`${address}#site=neighbour&bug=1`);
  await shows("#overview h1", "There is no such site");
  await page.goto(`${address}#bug=1`);
  await page.waitForSelector("#bug[open] .candidate");
  assert.deepEqual(await buttons(), []);
  assert.match((await texts(page, "#overview h1")).join(), /^127\.0\.0\.1:\d+$/);
  await closeBug();
  await isSound("a read-only site");

  // A sign-in link takes the place of the token in use.
  await page.goto(`${address}#token=${deciding}`);
  await shows("#overview .head", "Sweep now");
  await press("Accept on 2 pages", "#results");
  await shows("#toast", "Linked to /tripods/ on 2 pages.");
  assert.doesNotMatch(await page.content(), /neighbour/);

  await page.locator("#sign-out").click();
  await page.waitForSelector("#login:not([hidden])");
  assert.deepEqual(await texts(page, "#overview *, #results *"), []);
});
