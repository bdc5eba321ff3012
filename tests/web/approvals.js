// Signs in, and approves and ignores by cause, on the dashboard of tests/e2e/daemon/dashboard.rs.
import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { statusIs, texts, withPage } from "./chromium.js";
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
  const { press, shows, closeBug, isSound } = stepsOn(page);

  // Every dead link is a cause, wherever it stands on its page.
  await statusIs(page, "3 open bugs, with 5 causes");
  assert.deepEqual(await texts(page, "#results .title"), ["/one/", "/two/", "/many/", "/first.png", "/second.png"]);

  // The question has every edit, also that of another cause.
  await page.locator("summary").click();
  await press("Approve all", "#results");
  await shows("#question", "They also repair 2 other causes");
  assert.deepEqual(await texts(page, "#question .causes li > :first-child"), ["/one/", "/two/", "/many/"].map((link) => `${link}: 404 Not Found`));
  assert.equal((await page.$$("#question ins")).length, 1102, "a long diff is not cut");
  assert.match((await texts(page, "#question .skipped"))[0] ?? "", /^\[\d+ unchanged characters\]$/);
  await isSound("an approval");

  // Deciding needs the token, and a diff that has changed since it was shown is not approved.
  await changeDiff("a", 1);
  await press("Approve 2 bugs", "#question");
  await page.waitForSelector("#sign-in[open]");
  await isSound("signing in");
  await page.keyboard.type("wrong\n");
  await shows("#sign-in[open]", "That is not the token");
  await page.keyboard.type(`${token}\n`);
  await shows("#question .said", "have changed");
  await press("Cancel", "#question");

  // Nor does an open bug swap its diff unnoticed.
  await press("#1", "#results");
  await page.waitForSelector("#bug .diff");
  await changeDiff("a", 1);
  await shows("#bug .notice", "has changed since you opened");
  await press("Approve…", "#bug");
  await press("Approve", "#question");
  await shows("#bug .badge", "healed");
  await closeBug();

  // One occurrence is ignored, found again under its status, and retried.
  await page.goto(`${address}#q=second`);
  await statusIs(page, "1 open bug, with 1 cause");
  await page.locator("#results .row").click();
  await press("Ignore this one", "#bug .place:last-child");
  await press("Ignore", "#question");
  await shows("#toast", "Ignored: /second.png");
  await closeBug();
  await press("Ignored", "#statuses");
  await shows("#results .badge", "ignored");
  await page.locator("#results .row").click();
  await press("Retry this one", "#bug");
  await shows("#toast", "Back in the pool: /second.png");
});
