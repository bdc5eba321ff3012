// Uses the dashboard of tests/e2e/daemon/dashboard.rs as a person would.
import assert from "node:assert/strict";
import { Ajv2020 } from "ajv/dist/2020.js";
import { statusIs, texts, withPage } from "./chromium.js";
import { stepsOn } from "./steps.js";

const [address, token, otherWebsite] = process.argv.slice(2);

await withPage(address, async (page) => {
  const { press, shows, closeBug, isSound } = stepsOn(page);

  // The sign-in link, whose token does not stay in the address.
  await page.goto(`${address}#token=${token}`);
  await page.waitForFunction(() => !location.href.includes("token"));

  await page.waitForSelector(".cards");
  assert.deepEqual(await texts(page, ".cards h2"), ["app", "sitemend"]);
  await isSound("all sites");

  // A fault that only Chrome saw has its picture.
  await page.locator(".cards a").click();
  await press("to do", "#results");
  await page.waitForFunction(() => /** @type {HTMLImageElement | null} */ (document.querySelector(".shot"))?.naturalWidth === 1280);
  await closeBug();

  // Approve, and undo.
  await page.locator("nav a:not([aria-current])").click();
  await statusIs(page, "4 open bugs, with 3 causes");
  await isSound("one site");
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await page.waitForSelector("dialog[open] .diff");
  assert.deepEqual(await texts(page, ".diff mark"), ["cafÃ©", "café"]);
  await isSound("a bug");
  await press("Approve", "#bug");
  await shows("#bug .badge", "healed");
  await press("Undo", "#bug");
  await press("Undo", "#question");
  await shows("#toast", "Undone");
  await closeBug();

  // A site's markup is text. Ignore, and retry.
  await page.keyboard.press("/");
  await page.keyboard.type("MARKUP");
  await statusIs(page, "1 open bug,");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await shows("dialog[open] .excerpt", "onerror");
  await press("Ignore", "#bug");
  await page.keyboard.type("<img src=x onerror=alert(1)>\n");
  await shows("#bug .history", "by a person: <img src=x");
  assert.equal((await page.$$("img")).length, 1);
  await press("Retry", "#bug");
  await shows("#bug .history", "another try");
  await closeBug();

  // One address for every page with that link. A wrong one is refused in place.
  await page.goto(`${address}#site=sitemend&q=abuot`);
  await statusIs(page, "2 open bugs");
  await page.locator("summary").click();
  await press("Give its right address", "#results");
  await page.keyboard.type("/about/x\n");
  await shows("#question .said", "is dead");
  await isSound("a question");
  await page.keyboard.press("Backspace");
  await page.keyboard.press("Enter");
  await shows("summary .badge", "to review");
  await page.locator("summary").click();
  await press("Approve all", "#results");
  await press("Approve 2 bugs", "#question");
  await shows("#statuses", "Healed 2");

  await page.focus(".plot");
  await page.keyboard.press("Home");
  assert.match(await page.$eval(".plot", (plot) => plot.ariaValueText ?? ""), /: 4 open bugs$/);

  await press("Proposals");
  await shows("#results", "Add a guard");
  await isSound("proposals");
  await press("Close", "#results");
  await press("Close it", "#question");
  await shows("#results", "No open proposals");
  await press("Runs");
  await press("Sweep now");
  await shows("#results li", "seen again");
  await isSound("runs");

  // What the API answers is what its description says.
  const description = await (await fetch(`${address}api/openapi.json`)).json();
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  for (const [path, { get }] of Object.entries(description.paths)) {
    const schema = get?.responses[200].content["application/json"]?.schema;
    if (!schema) continue;
    const route = path.slice(1).replace("{site}", "sitemend").replace("{id}", "1") + (/(bugs|causes|proposals)$/.test(path) ? "?all" : "");
    const isValid = ajv.validate({ ...schema, components: description.components }, await (await fetch(address + route)).json());
    assert.ok(isValid, `${path}: ${ajv.errorsText()}`);
  }

  // Another website in the same browser.
  const other = await page.browser().newPage();
  await other.goto(otherWebsite);
  const isRead = await other.evaluate(async (address) => {
    await fetch(`${address}api/sites/app/sweep`, { method: "POST", mode: "no-cors" }).catch(() => {});
    return fetch(`${address}api/sites`).then(() => true, () => false);
  }, address);
  assert.equal(isRead, false);
});
