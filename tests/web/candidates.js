// Reads and accepts candidates, on the dashboard of tests/e2e/daemon/candidates.rs.
import assert from "node:assert/strict";
import { statusIs, texts, withPage } from "./chromium.js";
import { stepsOn } from "./steps.js";

const [address, token] = process.argv.slice(2);

await withPage(address, async (page) => {
  const { press, shows, closeBug, isSound } = stepsOn(page);

  // The link's sentence stands beside each candidate's title and first words, all as text.
  await statusIs(page, "2 need your decision");
  await shows(".thing:last-child .sentence", "Then this, and that.");
  assert.deepEqual(await texts(page, ".sentence mark"), ["the guide", "that"]);
  assert.deepEqual(await texts(page, ".thing:first-child .words"), ["Three legs are enough.", "<script>alert(1)</script> One lens will do."]);
  assert.match((await texts(page, ".candidate .title"))[1] ?? "", /^<img src=x onerror=alert\(1\)>\ufffdW+$/);
  assert.deepEqual(await texts(page, "#results :is(img, script)"), []);
  await isSound("the candidates");

  // The second candidate is accepted for its whole cause, once the person has signed in.
  await page.locator(".thing:first-child .candidate:last-child button").click();
  await page.waitForSelector("#sign-in[open]");
  await page.keyboard.type(`${token}\n`);
  await shows("#toast", "Linked to /lenses/ on 2 pages.");
  await statusIs(page, "1 needs your decision");

  // A page has the offers for its own links, also a proven one that sitemend would write by itself.
  await page.goto(`${address}#bug=1`);
  await shows("#bug .words", "This blog is written to be broken.");
  await isSound("a bug's candidates");
  await page.locator("#bug .candidate button").click();
  await shows("#toast", "Linked to /about/ on 1 page.");
  await closeBug();

  await statusIs(page, "1 needs your decision");
  await shows("#results .notice", "Removing the link is suggested: its text is nowhere now");
  await press("Remove the link", "#results");
  await shows("#toast", "Removed the link and kept its text on 1 page.");
  await shows("#results", "Nothing needs your decision.");
});
