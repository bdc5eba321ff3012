// Taking back a change, the changes for one thing, or a run. Each question shows what will come back.

import { get, siteRoute } from "./api.js";
import { causeName, displayAddress } from "./components.js";
import { editList } from "./diff.js";
import { confirmAction, scrollingPart } from "./outcome.js";
import { count, make } from "./shared.js";
import { postSignedIn } from "./sign-in.js";
import { plainMessage } from "./wording.js";

/** @import { Bug, Change, RunReport, Site } from "./api.js" */
/** @import { Outcome } from "./outcome.js" */
/** @typedef {{ run: number } | { rule: string, cause: string }} ChangeFilter */

const AFTER_UNDO = "Edits that people have made since are kept. sitemend will not repair it again until you press “Try again”.";

/** @param {Site} site @param {RunReport} report @returns {Outcome} */
function describeUndo(site, { bugs, notices }) {
  const refused = bugs.filter(({ undone }) => !undone);
  const done = bugs.length > refused.length && `Undid ${count(bugs.length - refused.length, "change")}.`;
  const why = refused.length > 0 && `${count(refused.length, "change")} could not be undone. On ${displayAddress(refused[0].page, site)}: ${refused[0].notes.at(-1)?.text}`;
  const text = plainMessage([done, why, ...notices].filter(Boolean).join("\n")) || "The run is undone.";
  return { text, failed: refused.length > 0 };
}

/** @param {Site} site @param {ChangeFilter} which */
export const sendUndo = async (site, which) => describeUndo(site, await postSignedIn(siteRoute(site, "changes/undo", which)));

/** @param {Site} site @param {Change[]} changes */
const whatComesBack = (site, changes) =>
  scrollingPart("The changes", ...changes.flatMap((change) => [make("p", "diff-page address", displayAddress(change.page, site)), editList(site, change.edits)]));

/** @param {Site} site @param {Change} change */
export function undoChange(site, change) {
  confirmAction({ title: "Undo this change?", about: AFTER_UNDO, confirm: "Undo", details: whatComesBack(site, [change]) }, async () =>
    describeUndo(site, await postSignedIn(siteRoute(site, `changes/${change.id}/undo`))),
  );
}

/** @param {Site} site @param {ChangeFilter} which */
export async function undoMany(site, which) {
  /** @type {{ changes: Change[], total: number }} */
  const { changes, total } = await get(siteRoute(site, "changes", { ...which, standing: "true" }));
  if (!total) throw new Error("sitemend has made no change for this that could be undone.");
  const isRun = "run" in which;
  const repairsOthers = !isRun && changes.some(({ causes }) => causes.length > 1);
  const about = [
    repairsOthers && "A change is undone as a whole, so the other edits below are taken back too.",
    total > changes.length && `The latest ${changes.length} are shown.`,
    AFTER_UNDO,
  ];
  const confirm = `Undo ${count(total, "change")}`;
  const title = `${confirm} ${isRun ? `of run ${which.run}` : `for ${causeName(which.cause, site)}`}?`;
  confirmAction({ title, about: about.filter(Boolean).join(" "), confirm, details: whatComesBack(site, changes) }, () => sendUndo(site, which));
}

/** @param {Site} site @param {Bug} bug */
export function undoLatestOf(site, bug) {
  confirmAction({ title: `Undo the latest repair of ${displayAddress(bug.page, site)}?`, about: AFTER_UNDO, confirm: "Undo" }, async () =>
    describeUndo(site, await postSignedIn(siteRoute(site, `bugs/${bug.id}/undo`))),
  );
}
