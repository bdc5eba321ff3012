// Signs in, and approves and ignores by cause, on the dashboard of tests/e2e/daemon/dashboard.rs.
import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { texts, withPage } from "./chromium.js";
import { stepsOn } from "./steps.js";

const [address, token, content] = process.argv.slice(2);

/** Has the daemon propose another diff for a post, behind the page's back. @param {string} post @param {number} id */
async function changeDiff(post, id) {
  const bug = `${address}api/sites/sitemend/bugs/${id}`;
  appendFileSync(`${content}/${post}.md`, "And [one](/one/) again.\n");
  await fetch(`${bug}/retry`, { method: "POST", headers: { authorization: `Bearer ${token}` } });
  while (!(await (await fetch(bug)).json()).bugs[0].digest) await new Promise((resolve) => setTimeout(resolve, 100));
}

await withPage(address, async (page) => {
  const { press, shows, lists, closeBug, isSound } = stepsOn(page);

  // Every dead link is a thing to fix, wherever it stands on its page.
  await lists("/one/", "/two/", "/many/", "/first.png", "/second.png");

  // What is too long for the list is approved in a question, which has every edit, also that of another cause.
  await press("Review 2 changes", "#results");
  await shows("#question", "They also repair 2 other things");
  assert.deepEqual(await texts(page, "#question .causes li > :first-child"), ["/one/", "/two/", "/many/"].map((link) => `${link}: 404 Not Found`));
  assert.equal((await page.$$("#question ins")).length, 1102, "a long diff is not cut");
  assert.match((await texts(page, "#question .skipped"))[0] ?? "", /^\[\d+ unchanged characters\]$/);
  await isSound("an approval");

  // Deciding needs the token, and a diff that has changed since it was shown is not approved.
  await changeDiff("a", 1);
  await press("Approve 2 changes", "#question");
  await page.waitForSelector("#sign-in[open]");
  await isSound("signing in");
  await page.keyboard.type("wrong\n");
  await shows("#sign-in[open]", "That is not the token");
  await page.keyboard.type(`${token}\n`);
  await shows("#question .said", "have changed");
  assert.equal(await page.$eval("#sign-in input", (field) => field.value), "");
  await press("Cancel", "#question");

  // Nor does the list, or a page's details, swap a diff unnoticed.
  await shows("#results .thing:nth-child(2)", "not the one that was shown at first");
  assert.deepEqual(await texts(page, "#results .thing:nth-child(2) .primary"), ["Review 1 change…"]);
  await press("/a/", "#results");
  await page.waitForSelector("#bug .diff");
  await changeDiff("a", 1);
  await shows("#bug .notice", "not the one that you saw");
  await press("Approve…", "#bug");
  await press("Approve", "#question");
  await shows("#bug .badge", "repaired");
  await closeBug();

  // One occurrence is ignored, found again under Ignored, and released.
  await page.goto(`${address}#q=second`);
  await lists("/second.png");
  await press("/c/", "#results");
  await press("Ignore this one", "#bug .place:last-child");
  await press("Ignore", "#question");
  await shows("#toast", "Ignored /second.png");
  await closeBug();
  await press("Ignored", "#groups");
  await shows("#results .reason", "without a note");
  await press("/c/", "#results");
  await press("Stop ignoring this one", "#bug");
  await shows("#toast", "No longer ignored: /second.png");
});
