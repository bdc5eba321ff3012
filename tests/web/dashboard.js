// Uses the dashboard of tests/e2e/daemon/dashboard.rs as a person would.
import assert from "node:assert/strict";
import { Ajv2020 } from "ajv/dist/2020.js";
import { statusIs, texts, withPage } from "./chromium.js";
import { stepsOn } from "./steps.js";

const [address, token, otherWebsite] = process.argv.slice(2);

await withPage(address, async (page) => {
  const { press, shows, lists, closeBug, isSound } = stepsOn(page, "phone");

  // The sign-in link, whose token does not stay in the address.
  await page.goto(`${address}#token=${token}`);
  await page.waitForFunction(() => !location.href.includes("token"));

  await page.waitForSelector(".cards");
  assert.deepEqual(await texts(page, ".cards h2"), ["app", "sitemend"]);
  await isSound("all sites");

  // A fault that only Chrome saw has its picture.
  await press("app", ".cards");
  await press("/", "#results");
  await page.waitForFunction(() => /** @type {HTMLImageElement | null} */ (document.querySelector(".shot"))?.naturalWidth === 1280);
  await closeBug();

  // Approve, and undo.
  await press("sitemend", "nav");
  await statusIs(page, "3 need your decision");
  await isSound("one site");
  assert.deepEqual(await texts(page, "#results .diff mark"), ["cafÃ©", "café"]);
  await press("/garbled/", "#results");
  await page.waitForSelector("dialog[open] .diff");
  assert.deepEqual(await texts(page, "#bug .diff mark"), ["cafÃ©", "café"]);
  await isSound("a page's details");
  await press("Approve", "#bug");
  await shows("#bug .badge", "repaired");
  await press("Undo", "#bug");
  await press("Undo", "#question");
  await shows("#toast", "Undid 1 change.");
  await shows("#bug .notice", "“Try again” lets it be made again");
  await closeBug();

  // A site's markup is text. Ignore, and stop ignoring.
  await page.keyboard.press("/");
  await page.keyboard.type("MARKUP");
  await statusIs(page, "1 needs your decision");
  await shows("#results .excerpt", "onerror");
  await press("/markup/", "#results");
  await shows("dialog[open] .excerpt", "onerror");
  await press("Ignore", "#bug");
  await page.keyboard.type("<img src=x onerror=alert(1)>\n");
  await shows("#bug .history", "by a person: <img src=x");
  await shows("#bug .place", "Note: <img src=x");
  assert.equal((await page.$$("img")).length, 1);
  await press("Stop ignoring", "#bug");
  await shows("#bug .history", "another try");
  await closeBug();

  // One address for every page with that link. A wrong one is refused in place.
  await page.goto(`${address}#site=sitemend&q=abuot`);
  await lists("/abuot/");
  await press("Give an address", "#results");
  await page.keyboard.type("/about/x\n");
  await shows("#question .said", "is dead");
  await isSound("a question");
  await page.keyboard.press("Backspace");
  await page.keyboard.press("Enter");
  await shows("#toast", "2 changes now wait for your approval.");
  await press("Approve 2 changes", "#results");
  await press("Show 2 under “Changes”");
  await statusIs(page, "2 changes");
  await isSound("the changes");

  await press("History");
  await shows("#results", "Before publishing");
  await page.focus(".plot");
  await page.keyboard.press("Home");
  assert.match(await page.$eval(".plot", (plot) => plot.ariaValueText ?? ""), /: 3 things to fix$/);
  await isSound("the history");
  await press("Dismiss", "#results");
  await press("Dismiss", "#question");
  await page.waitForSelector(".suggestions", { hidden: true });
  await press("Sweep now");
  await shows(".runs li .badge", "sweep");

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
