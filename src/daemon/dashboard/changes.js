// What sitemend has written to the site: all of it run by run, and the latest beside the work list.

import { get, mayWrite, siteRoute } from "./api.js";
import { button, causeName, displayAddress, listItem, relativeTime, rowList, showMoreButton, shownRows, withShortcut } from "./components.js";
import { diffView, editList } from "./diff.js";
import { withFocusKey } from "./focus.js";
import { count, formatNumber, linkTo, make } from "./shared.js";
import { undoChange, undoMany } from "./undo.js";

/** @import { Change, Site } from "./api.js" */
/** @import { ListContext, Listing } from "./components.js" */

const CHANGES_AT_A_TIME = 20;
/** The API gives no more at a time. */
const MAX_CHANGES_AT_A_TIME = 100;
const MAX_CHANGES = 1000;
const LATEST_CHANGES = 5;
/** So many of a change's causes get a button of their own. The search brings up any other. */
const MAX_CAUSE_BUTTONS = 2;
const STATE_LABELS = { written: "", "in-doubt": "not confirmed", "rolled-back": "rolled back", undone: "undone" };

/** The changes whose diff is unfolded. @type {Set<string>} */
const unfolded = new Set();

/** @param {Site} site @param {string} q @param {number} wanted @returns {Promise<{ changes: Change[], total: number }>} */
async function readChanges(site, q, wanted) {
  const changes = [];
  for (;;) {
    const page = await get(siteRoute(site, "changes", { q, offset: changes.length, limit: Math.min(wanted - changes.length, MAX_CHANGES_AT_A_TIME) }));
    changes.push(...page.changes);
    if (page.next === null || changes.length >= wanted) return { changes, total: page.total };
  }
}

/** @param {Site} site @param {Change} change */
function changeHead(site, { page, place, state }) {
  const link = linkTo(new URL(site.url).origin + page, displayAddress(page, site));
  const label = STATE_LABELS[state] && make("span", "badge idle", STATE_LABELS[state]);
  return make("div", "head", make("div", "", make("p", "title", link), place && make("p", "quiet", `In ${place}`)), label);
}

/** @param {Site} site @param {Change} change */
const mayUndo = (site, change) => mayWrite(site) && change.state === "written";

/** @param {ListContext} context @param {Change} change */
function changeView({ site, q }, change) {
  const key = `change ${site.name} ${change.id}`;
  const details = Object.assign(make("details", "", withFocusKey(`diff ${key}`, make("summary", "", "Exact edit")), diffView(change.lines)), { open: unfolded.has(key) });
  details.ontoggle = () => (details.open ? unfolded.add(key) : unfolded.delete(key));
  /** @param {Change["causes"][number]} one */
  const undoCause = ({ cause, changes }) =>
    button(`Undo all ${formatNumber(changes)} ${change.causes.length > 1 ? `for ${causeName(cause, site)}` : "like this"}…`, () => undoMany(site, { rule: change.rule, cause }), "link", `${key} ${cause}`);
  const isSought = (/** @type {{ cause: string }} */ { cause }) => Number(cause.toLowerCase().includes(q.toLowerCase()));
  const causes = change.causes.filter(({ changes }) => changes > 1).sort((one, other) => isSought(other) - isSought(one));
  const buttons = mayUndo(site, change) && [
    withShortcut("u", button("Undo…", () => undoChange(site, change), "button", `undo ${key}`)),
    ...causes.slice(0, MAX_CAUSE_BUTTONS).map(undoCause),
  ];
  return listItem(key, `change is-${change.state}`, changeHead(site, change), editList(site, change.edits), details, make("div", "buttons", ...(buttons || [])));
}

/** @param {ListContext} context @param {Change[]} changes those of one run */
function runView(context, changes) {
  const [{ site }, { run, at, run_changes }] = [context, changes[0]];
  const undo = mayWrite(site) && run_changes > 1 && button(`Undo all ${formatNumber(run_changes)} of this run…`, () => undoMany(site, { run }), "link", `undo run ${run}`);
  return make("section", "run", make("div", "head", make("h2", "", `Run ${run}, `, relativeTime(at)), undo), rowList(changes.map((change) => changeView(context, change))));
}

/** @param {ListContext} context @returns {Promise<Listing>} */
export async function changeList(context) {
  const { site, q } = context;
  const { changes, total } = await readChanges(site, q, shownRows.get("changes") ?? CHANGES_AT_A_TIME);
  const runs = [...new Set(changes.map(({ run }) => run))].map((run) => runView(context, changes.filter((change) => change.run === run)));
  const more = showMoreButton(context, "changes", { shown: changes.length, total, step: CHANGES_AT_A_TIME, most: MAX_CHANGES });
  if (!total) return { line: "", content: [rowList([], q ? "No change matches your search." : "sitemend has not changed anything on this site.")] };
  return { line: `${count(total, "change")}, the latest first.`, content: [...runs, more] };
}

/** @param {ListContext} context @returns {Promise<Listing["beside"]>} */
export async function latestChanges({ site, open }) {
  const { changes, total } = await readChanges(site, "", LATEST_CHANGES);
  if (!total && site.mode === "detect") return [];
  /** @param {Change} change */
  const row = (change) => {
    const undo = mayUndo(site, change) && button("Undo…", () => undoChange(site, change), "link", `undo latest ${change.id}`);
    return make("li", `change is-${change.state}`, changeHead(site, change), editList(site, change.edits, { isBrief: true }), make("p", "line", relativeTime(change.at), undo));
  };
  return [
    make("h2", "", "Latest changes"),
    rowList(changes.map(row), "sitemend has not changed anything yet."),
    total > 0 && button(total > 1 ? `See all ${formatNumber(total)} changes` : "See the change", () => open({ view: "changes" }), "more", "all changes"),
  ];
}
