// Approving changes. An approval names the diffs that are on screen, so one press is enough only where all of them are.

import { get, mayDecide, siteRoute } from "./api.js";
import { button, causeName, displayAddress, withShortcut } from "./components.js";
import { diffView } from "./diff.js";
import { actNow, confirmAction, scrollingPart } from "./outcome.js";
import { count, make } from "./shared.js";
import { postSignedIn } from "./sign-in.js";
import { writeDelay } from "./wording.js";

/** @import { Approval, Bug, Cause, Site, Thing } from "./api.js" */

/** So many diffs are shown, and approved, at a time. */
const MAX_DIFFS = 200;
/** An entry of the list shows no more than this. */
const [MAX_DIFFS_IN_LIST, MAX_LINES_IN_LIST] = [3, 30];

/** The digest that each entry or bug had when it was first shown. The page follows the daemon, and must not swap a diff unnoticed. @type {Map<string, string>} */
const firstShown = new Map();

/** @param {string} key */
export const forgetShownDiff = (key) => firstShown.delete(key);

/** @param {string} key @param {string | undefined} digest */
export function hasDiffChanged(key, digest) {
  if (digest && !firstShown.has(key)) firstShown.set(key, digest);
  return Boolean(digest) && firstShown.get(key) !== digest;
}

/** @param {Site} site @param {{ ids: number[], digest?: string }} shown */
async function sendApproval(site, { ids, digest }) {
  const { changed } = await postSignedIn(siteRoute(site, "bulk/approve"), { ids, digest });
  return { text: `Approved ${count(changed, "change")}. ${writeDelay(site, changed)}`.trim() };
}

/** @param {Site} site @param {number} changes */
const whenWritten = (site, changes) => writeDelay(site, changes) || "Every edit below will be written to the site.";

/** @param {Thing} thing @param {Cause} one */
const isSameCause = (thing, one) => one.rule === thing.rule && one.cause === thing.cause;

/** @param {Site} site @param {Approval["diffs"]} diffs */
const diffViews = (site, diffs, lead = "") => diffs.flatMap(({ page, lines }) => [make("p", "diff-page address", lead, displayAddress(page, site)), diffView(lines)]);

/** Shows every edit that approving would write, and approves exactly those. @param {Site} site @param {Thing} thing */
async function reviewAll(site, thing) {
  /** @type {Approval} */
  const { ids, digest, causes, diffs, total } = await get(siteRoute(site, "approval", { rule: thing.rule, cause: thing.cause, limit: MAX_DIFFS }));
  if (!ids.length) return actNow(async () => ({ text: "These changes no longer wait for approval.", failed: true }));
  /** @param {Cause} one */
  const item = (one) => make("li", "", make("span", "", displayAddress(one.cause, site)), make("span", "number", count(one.bugs, "page")));
  const [chosen, others] = [true, false].map((wanted) => causes.filter((one) => isSameCause(thing, one) === wanted));
  const details = scrollingPart(
    "The edits",
    chosen.length ? make("h3", "", "These changes repair") : make("p", "notice", `These changes do not repair ${causeName(thing.cause, site)}.`),
    chosen.length > 0 && make("ul", "causes", ...chosen.map(item)),
    others.length > 0 && make("h3", "", `They ${chosen.length ? "also " : ""}repair ${count(others.length, "other thing")}`),
    others.length > 0 && make("ul", "causes", ...others.map(item)),
    ...diffViews(site, diffs),
  );
  const rest = total > ids.length ? ` The other ${count(total - ids.length, "change")} will still wait for approval.` : "";
  const confirm = `Approve ${count(ids.length, "change")}`;
  confirmAction({ title: `${confirm}?`, about: whenWritten(site, ids.length) + rest, confirm, details }, () => sendApproval(site, { ids, digest }));
}

/** Gives an entry of the list the changes that wait for approval, and their button. @param {Site} site @param {Thing} thing @param {string} key */
export async function approvalOf(site, thing, key) {
  /** @type {Approval} */
  const shown = await get(siteRoute(site, "approval", { rule: thing.rule, cause: thing.cause, limit: MAX_DIFFS_IN_LIST }));
  const isComplete = shown.total === shown.ids.length;
  const repairsIt = shown.causes.some((one) => isSameCause(thing, one));
  // A page's change may be for its other defects only.
  if (!repairsIt && isComplete) return undefined;
  /** @param {Approval["diffs"]} diffs */
  const fit = (diffs) => repairsIt && diffs.flatMap(({ lines }) => lines).length <= MAX_LINES_IN_LIST;
  const isAllShown = isComplete && fit(shown.diffs);
  const example = shown.diffs.filter((diff) => diff.causes.includes(thing.cause) && fit([diff])).slice(0, 1);
  const isChanged = hasDiffChanged(`${site.name} ${key} ${shown.ids}`, shown.digest);
  const others = shown.causes.filter((one) => !isSameCause(thing, one)).map(({ cause }) => causeName(cause, site));
  const view = make(
    "div",
    "proposed",
    ...(isAllShown ? diffViews(site, shown.diffs) : diffViews(site, example, "For example, on ")),
    isAllShown && others.length > 0 && make("p", "quiet", `This also repairs: ${others.join(", ")}`),
    isChanged && make("p", "notice", "This change is not the one that was shown at first. Read it again."),
  );
  const approve =
    isAllShown && !isChanged
      ? button(shown.total > 1 ? `Approve ${shown.total} changes` : "Approve", () => actNow(() => sendApproval(site, shown)), "button primary", `approve ${key}`)
      : button(`Review ${count(shown.total, "change")}…`, () => reviewAll(site, thing), "button primary", `approve ${key}`);
  return { view, button: mayDecide(site) && withShortcut("a", approve) };
}

/** Makes the button of an open bug. A diff that took the place of another is shown once more. @param {Site} site @param {Bug} bug @param {boolean} isChanged */
export function approveBugButton(site, bug, isChanged) {
  const send = () => sendApproval(site, { ids: [bug.id], digest: bug.digest });
  if (!isChanged) return button("Approve", () => actNow(send), "button primary");
  const about = `The change is not the one that you saw when you opened this page. ${whenWritten(site, 1)}`;
  const ask = () => confirmAction({ title: "Approve this change?", about, confirm: "Approve", details: scrollingPart("The edits", diffView(bug.proposed_lines ?? [])) }, send);
  return button("Approve…", ask, "button primary");
}
