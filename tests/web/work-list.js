// A day's work on the dashboard of tests/e2e/daemon/work_list.rs, which names the part to take and the device.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { texts, withPage } from "./chromium.js";
import { stepsOn } from "./steps.js";

const [address, part, device, token, folder] = process.argv.slice(2);

await withPage(address, async (page) => {
  const { viewport, press, shows, lists, closeBug, isPlain } = stepsOn(page, device);
  const key = (/** @type {import("puppeteer-core").KeyInput} */ name) => page.keyboard.press(name);
  /** Waits for the focus to be in this entry of the list. @param {string} title */
  const isAt = (title) => page.waitForFunction((title) => document.activeElement?.closest(".item")?.querySelector("h2")?.textContent === title, {}, title);
  const answerQuestion = async (/** @type {string} */ label) => {
    await page.waitForSelector("#question[open]");
    await isPlain();
    await press(label, "#question");
  };

  /** @type {Record<string, () => Promise<void>>} */
  const parts = {
    async sweeps() {
      // The daemon has not swept this site itself.
      await shows("#overview .lead", "Swept 63 pages");

      writeFileSync(`${folder}/hold`, "");
      await press("Sweep now");
      await shows(".progress", "left.");
      assert.match((await texts(page, ".progress"))[0] ?? "", /^Sweeping: [1-5]?\d pages read, about 1 thing to fix so far\. (Less than a minute|About \d+ minutes?) left\.$/);
      rmSync(`${folder}/hold`);
      await page.waitForSelector(".progress", { hidden: true });

      writeFileSync(`${folder}/maintenance`, "");
      await press("Sweep now");
      await shows("#overview", "The last sweep failed");
      await shows("#overview .lead", "The last good sweep read 63 pages");
      assert.doesNotMatch((await texts(page, "#overview"))[0] ?? "", /Swept/);
    },

    async navigation() {
      assert.deepEqual(await page.$$eval("input[type=password]", (fields) => fields.map((field) => field.value)), [""]);
      await press("sitemend", ".cards");
      await lists("/one/", "/three/", "/two/");

      // However a page's details are left, one step back leads to all sites.
      for (const leave of [closeBug, () => press("×", "#bug"), () => page.goBack()]) {
        await press("/b/", "#results");
        await shows("#bug[open] h2", "/b/");
        await leave();
        await page.waitForFunction(() => !location.hash.includes("bug=") && !document.querySelector("#bug[open]"));
        await page.waitForFunction(() => document.activeElement?.textContent === "/b/");
      }
      await page.goBack();
      await shows("#overview h1", "2 sites");

      await page.goto(`${address}#site=misspelt`);
      await shows("#overview h1", "There is no such site");
      assert.deepEqual(await page.$$(".cards, #work:not([hidden])"), []);
      await press("See all sites");
      await shows("#overview h1", "2 sites");

      await Promise.all([page.waitForNavigation(), press("Sign out")]);
      await page.waitForSelector("#login:not([hidden])");
      assert.deepEqual(await page.evaluate(() => [sessionStorage.length, document.querySelector("#overview")?.textContent]), [0, ""]);
    },

    async decisions() {
      // More pages link to the page with /zebra/ than to those with /one/.
      await lists("/zebra/", "/one/", "/three/", "/two/", "/zebra/?utm_source=mail");
      await shows("#overview .headline", "5 things to fix on 4 pages");
      await shows("#results .pages", "linked from 3 pages");
      await key("i");
      await key("j");
      await key("j");
      await isAt("/one/");
      await key("a");
      await shows("#toast", "Linked to /tripods/ on 2 pages.");
      await isAt("/three/");
      await key("r");
      await shows("#toast", "Removed the link and kept its text on 1 page.");
      await isAt("/two/");
      await key("i");
      await shows("#toast", "Ignored /two/ on 1 page.");
      await key("z");
      await lists("/zebra/", "/two/", "/zebra/?utm_source=mail");

      // What is ignored is found by its address and by its note.
      await press("Ignore with a note", "#results .thing:nth-child(2)");
      await page.waitForSelector("#question[open]");
      await page.keyboard.type("Maria is rewriting it\n");
      await lists("/zebra/", "/zebra/?utm_source=mail");
      for (const words of ["/two", "maria"]) {
        await page.goto(`${address}#`);
        await lists("/zebra/", "/zebra/?utm_source=mail");
        await key("/");
        await page.keyboard.type(words);
        await shows("#results", "Nothing under “Your decision” matches");
        await page.waitForFunction((words) => new URLSearchParams(location.hash.slice(1)).get("q") === words, {}, words);
        await press("Show 1 under “Ignored”");
        await shows("#results .reason", "Note: Maria is rewriting it");
      }

      // A wrong address is refused in plain words, and a right one holds for the link with a query too.
      await page.goto(`${address}#`);
      await lists("/zebra/", "/zebra/?utm_source=mail");
      await press("/popular/", "#results");
      await shows("#bug[open] .notice", "the link is kept");
      await isPlain();
      await closeBug();
      await press("Give an address", "#results");
      await page.waitForSelector("#question[open]");
      await page.keyboard.type("/lenses/x\n");
      await shows("#question .said", "is dead");
      await isPlain();
      await key("Backspace");
      await key("Enter");
      await shows("#toast", "Linked to /lenses/ on 2 pages.");
      await shows("#results", "Nothing needs your decision.");
    },

    async undo() {
      await shows("#beside", "Link repointed: /old/ → /about/");
      await press("Undo…", "#beside");
      await answerQuestion("Undo");
      await shows("#toast", "Undid 1 change.");

      await press("Changes", "#views");
      await press("Undo all 2 like this");
      await answerQuestion("Undo 2 changes");
      await shows("#toast", "Undid 2 changes.");
      await press("Undo all 2 of this run");
      await answerQuestion("Undo 2 changes");
      await page.waitForFunction(() => document.querySelectorAll("#results .is-undone").length === 5);

      // What was undone is repaired again when the person asks.
      await press("Things to fix", "#views");
      await lists("/old/", "/older/", "UTF-8 that was read as windows-1252");
      await shows("#results .reason", "Its repair was undone.");
      await press("Try again", "#results");
      await shows("#toast", "sitemend will try /old/ again on 3 pages.");
      await shows("#overview .headline", "2 things to fix");
    },

    async approvals() {
      await lists("/first/", "/second/", "/third/");
      await press("Approve", "#results");
      await shows("#toast", "Approved 1 change.");
      await isAt("/second/");

      // That was the day's one change, and neither the question nor its answer promises another.
      await shows("#beside", "/first/");
      await key("a");
      await shows("#question[open]", "The daily limit of 1 change is reached");
      assert.doesNotMatch((await texts(page, "#question"))[0] ?? "", /will be written/);
      await answerQuestion("Approve 4 changes");
      await shows("#toast", "Approved 4 changes. The daily limit of 1 change is reached");
      await isAt("/third/");

      await press("/z/", "#results");
      await press("Approve", "#bug");
      await shows("#bug .badge", "queued");
      assert.ok(await page.evaluate(() => document.activeElement?.closest("#bug")));
      await closeBug();
      await shows("#results", "Nothing needs your decision.");
      await page.waitForFunction(() => document.activeElement?.closest("#work"));
    },
  };

  await page.setViewport(viewport);
  await page.waitForSelector("#login:not([hidden])");
  await page.keyboard.type(`${token}\n`);
  await page.waitForSelector("#overview h1");
  await parts[part]();
  await isPlain();
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page overflows");
});
