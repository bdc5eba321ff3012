// However many findings a report holds, the document has only a screenful or two.
import assert from "node:assert/strict";
import { statusIs, texts, withReport } from "./chromium.js";

await withReport(async (page) => {
  await statusIs(page, "50,001 causes on 100,000 pages");
  for (const view of ["pages", "causes"]) {
    await page.click(`[value=${view}]`);
    assert.ok((await page.$$eval("*", (all) => all.length)) < 1000);
  }
  await page.type("#search", "page/99998");
  await statusIs(page, "1 cause on 1 page,");
  assert.deepEqual(await texts(page, "summary .title"), ["/privacy"]);
});
