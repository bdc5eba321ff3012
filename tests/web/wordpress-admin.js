// Uses the plugin's page in wp-admin, on the site of tests/e2e/daemon/wordpress_admin.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import axe from "axe-core";
import { texts, withPage } from "./chromium.js";

const [daemon, site, given, part] = process.argv.slice(2);
/** @type {Record<"deciding" | "readOnly" | "neighbours" | "owners", string>} */
const tokens = JSON.parse(given);
const PAGE = `${site}wp-admin/tools.php?page=sitemend`;
const DECIDING_FORMS = ".sitemend form[method=post]";

/** @param {string} route @param {object} [body] */
async function askDaemon(route, body) {
  const headers = { authorization: `Bearer ${tokens.owners}` };
  const answer = await fetch(`${daemon}api/sites/sitemend${route}`, { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) });
  assert.ok(answer.ok, route);
  return answer.json();
}

/** Waits until the daemon has nothing in its pool. */
async function daemonIsIdle() {
  for (;;) {
    const { bugs, activity } = await askDaemon("");
    if (!activity && bugs.todo + bugs.healing === 0) return;
    await sleep(100);
  }
}

/** Logs a user in, with cookies of their own. @param {import("puppeteer-core").Browser} browser @param {string} user */
async function logIn(browser, user) {
  const page = await (await browser.createBrowserContext()).newPage();
  page.setDefaultTimeout(120_000);
  page.on("dialog", () => assert.fail("a dialog opened"));
  await page.setViewport({ width: 1280, height: 900 });
  await page.goto(`${site}wp-login.php?${new URLSearchParams({ redirect_to: PAGE })}`);
  const submit = (/** @type {Element} */ element, /** @type {string} */ user) => {
    const form = /** @type {HTMLFormElement} */ (element);
    [form.log.value, form.pwd.value] = [user, `${user}-login`];
    form.submit();
  };
  const [landing] = await Promise.all([page.waitForNavigation(), page.$eval("#loginform", submit, user)]);

  /** @param {string} selector */
  const text = async (selector) => (await texts(page, selector)).join("\n");
  /** Clicks what has this label, in the row with these words. @param {string} label */
  const click = async (label, row = "") => {
    const within = row ? `//tr[contains(., "${row}")]` : "";
    const found = await page.$(`xpath///*[@id="wpbody"]${within}//*[self::a or self::button or self::summary][starts-with(., "${label}")]`);
    assert.ok(found, `there is no "${label}" in: ${await text(".sitemend")}`);
    await found.evaluate((element) => element.scrollIntoView({ block: "center" }));
    await Promise.all([(await found.evaluate((element) => element.localName)) === "summary" || page.waitForNavigation(), found.click()]);
  };
  /** Presses a button, and checks the notice that follows. @param {string} label @param {string} row @param {RegExp} outcome */
  const press = async (label, row, outcome) => {
    await click(label, row);
    assert.match(await text(".sitemend-outcome"), outcome);
  };
  /** @param {string} address @param {string} token @param {RegExp} outcome */
  const connect = async (address, token, outcome) => {
    await page.$eval("input[name=address]", (input, address) => (input.value = address), address);
    await page.$eval("input[name=token]", (input, token) => (input.value = token), token);
    await press("Test and save", "", outcome);
    const html = await page.content();
    assert.ok(!Object.values(tokens).some((secret) => html.includes(secret)), "a token is on the page");
  };
  /** @param {string} target @param {string} to @param {RegExp} outcome */
  const repoint = async (target, to, outcome) => {
    await click("Give another address", target);
    await page.type("details[open] input[name=to]", to);
    await press("Change the link", target, outcome);
  };
  /** Returns the fields of the first such form. @param {string} task */
  const fieldsOf = (task) => page.$$eval(`.sitemend-${task} input`, (all) => Object.fromEntries(all.reverse().map((one) => [one.name, one.value])));
  /** Sends a form that the page may not offer, and returns the status. @param {Record<string, string>} fields */
  const post = (fields) => page.evaluate(async (to, fields) => (await fetch(to, { method: "POST", body: new URLSearchParams(fields) })).status, PAGE, fields);
  /** The test site gives a user any nonce, so that only the capabilities stand in the way. @param {Record<string, string>} fields */
  const postWithOwnNonce = async (fields) => {
    const from = `${site}wp-admin/admin-ajax.php?action=nonce&for=sitemend_${fields.sitemend_task}`;
    const nonce = await page.evaluate(async (from) => (await fetch(from)).text(), from);
    assert.match(nonce, /^[\da-f]{10}$/);
    return post({ ...fields, _wpnonce: nonce });
  };
  /** @param {string} view */
  const isSound = async (view) => {
    for (const width of [400, 1280]) {
      await page.setViewport({ width, height: 900 });
      assert.equal(await page.$eval(".sitemend", (all) => all.scrollWidth > all.clientWidth), false, `${view} overflows`);
    }
    await page.evaluate(axe.source);
    const { violations } = /** @type {axe.AxeResults} */ (await page.evaluate("axe.run('.sitemend', { preload: false })"));
    assert.deepEqual(violations.map(({ id, nodes }) => `${view}: ${id}: ${nodes[0].html}`), []);
  };
  return { page, status: landing?.status(), text, click, press, connect, repoint, fieldsOf, post, postWithOwnNonce, isSound };
}

/** @typedef {Awaited<ReturnType<typeof logIn>>} User */

/** Each mistake is named, and the token goes to no address that it was not typed for. @param {User} admin */
async function setUpConnection({ page, text, connect, isSound }) {
  assert.match(await text(".sitemend .notice"), /not connected/);
  await connect("ftp://127.0.0.1", tokens.deciding, /not an address/);
  await connect(`${daemon}${tokens.deciding}`, "", /not an address/);
  await connect(daemon, tokens.owners, /own token is not accepted/);
  await connect(daemon, `${tokens.deciding}0`, /does not know the token/);
  await connect(daemon, tokens.neighbours, /is another site’s/);
  await connect(` ${daemon}#token=${tokens.readOnly}`, "", /is saved/);
  assert.match(await text(".sitemend .notice-info"), /token is read-only/);
  await isSound("the settings");
  await page.goto(PAGE);
  assert.match(await text(".sitemend-candidate"), /Choosing a tripod/);
  assert.deepEqual(await page.$$(DECIDING_FORMS), []);

  await page.goto(`${PAGE}&tab=settings`);
  await connect(`${new URL(daemon).host}/api/sites/sitemend/check`, ` ${tokens.deciding} `, /is saved/);
  /** @type {unknown[]} */
  const credentials = [];
  let health = {};
  const other = createServer((request, response) => {
    credentials.push(request.headers.authorization);
    response.end(JSON.stringify(health));
  });
  await once(other.listen(0, "127.0.0.1"), "listening");
  const elsewhere = `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (other.address()).port}`;
  try {
    await connect(elsewhere, "", /not sent to another address/);
    await connect(elsewhere, tokens.deciding, /is not a sitemend daemon/);
    health = { status: "ok" };
    await connect(elsewhere, tokens.deciding, /daemon at \S+ is too old for this plugin. Update it/);
    health = { status: "ok", wordpress_plugin: 1000 };
    await connect(elsewhere, tokens.deciding, /plugin is too old .* Update it/);
    assert.deepEqual(credentials, [undefined, undefined, undefined]);
    other.removeAllListeners("request").on("request", (request) => request.destroy());
    await connect(elsewhere, tokens.deciding, /does not answer at/);
  } finally {
    other.close();
  }
  await connect(daemon, "", /is saved/);
}

/** @param {User} admin */
async function decideInReviewMode({ page, text, click, press, repoint, isSound }) {
  await click("To decide");
  assert.equal(await text(".displaying-num"), "23 items");
  await isSound("the causes");
  await click("/old/legs/");
  assert.equal(await text(".sitemend-cause blockquote"), "Before you go, read Choosing a tripod.");
  assert.match(await text(".sitemend-candidate"), /enough, <img src=x onerror=alert\(1\)> or not/);
  await isSound("one cause");
  await press("Accept", "", /^2 changes are ready/);

  await click("To decide");
  await click("›");
  const [last] = (await texts(page, ".sitemend-title")).slice(-1);
  await press("Ignore", `${last}`, /^Ignored/);
  await click("Ignored");
  assert.equal(await text(".sitemend-title"), last);
  await press("Stop ignoring", "", /again/);
  await daemonIsIdle();

  await page.goto(`${PAGE}&s=closed`);
  await click("Remove the link");
  await press("Remove it", "", /^1 change is ready/);
  await page.goto(`${PAGE}&s=prices`);
  await repoint("/prices/", "/nowhere/", /is dead .* Nothing was written\. Give an address that answers 200\.$/);
  await repoint("/prices/", "/night/", /^1 change is ready/);

  // The diff is the stored text, character for character, and its button approves no other.
  await click("To approve (4)");
  assert.match(await text(".sitemend-diff del"), /href="\/prices\/\?a=1&amp;amp;b=&lt;b&gt;"/);
  await isSound("the approvals");
  const { decisions } = await askDaemon("/decisions?status=review&q=prices");
  await askDaemon("/fix", { target: decisions[0].target, to: "/dawn/" });
  await press("Approve the 4 changes", "", /changed since they were shown/);
  assert.equal((await askDaemon("/changes")).total, 0);
  await press("Approve", "/fees/", /^Approved/);
  await daemonIsIdle();
  await press("Approve the 3 changes", "", /^Approved/);
  await daemonIsIdle();

  await click("Changes");
  assert.match(await text(".sitemend-changes"), /Link changed: \/old\/legs\/ → \/tripods\/.*a note for editors/s);
  await isSound("the changes");
  await press("Undo", "/fees/", /^The change is undone/);
}

await withPage(daemon, async (dashboard) => {
  const browser = dashboard.browser();
  await dashboard.goto("about:blank");
  const editor = await logIn(browser, "editor");
  if (part === "as-administrator") {
    const admin = await logIn(browser, "admin");
    await setUpConnection(admin);
    await decideInReviewMode(admin);
    const undo = await admin.fieldsOf("undo");
    assert.equal(await admin.post({ ...undo, _wpnonce: (await admin.fieldsOf("sweep"))._wpnonce }), 403);

    const author = await logIn(browser, "author");
    assert.deepEqual([author.status, await author.postWithOwnNonce(undo)], [403, 403]);

    // The daemon writes as an administrator, so an editor only looks.
    for (const tab of ["decide", "changes", "settings"]) {
      await editor.page.goto(`${PAGE}&tab=${tab}`);
      assert.match(await editor.text(".sitemend .notice-info"), /You can look, but not decide/);
      assert.deepEqual(await editor.page.$$(DECIDING_FORMS), []);
    }
    assert.equal(await editor.postWithOwnNonce(undo), 403);
  } else {
    // The daemon now writes as an editor, and needs no approval.
    await editor.page.goto(`${PAGE}&s=prices`);
    await editor.repoint("/prices/", "/shop/", /^1 change was written/);
    await editor.click("Changes");
    await editor.press("Undo", "Link removed", /^The change is undone/);
    assert.equal(await editor.postWithOwnNonce({ sitemend_task: "disconnect" }), 403);
  }
});
