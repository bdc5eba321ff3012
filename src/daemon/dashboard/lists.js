// The lists below the chart. The daemon groups, filters and pages them, so their length costs the page nothing.

import { actOnMany, approveMany, closeProposal, fixLink } from "./actions.js";
import { get, mayDecide, mayWrite, siteRoute } from "./api.js";
import { offerView } from "./candidates.js";
import { badge, button, capitalize, displayAddress, isOpen, relativeTime, withCodeSpans, withFocusKey } from "./components.js";
import { count, formatNumber, make, showMoreLabel } from "./shared.js";

/** @import { Bug, Cause, Offer, Proposal, Run, Site } from "./api.js" */
/**
 * @typedef {{ site: Site, status: string, q: string, show: (bug: number, row: string) => void, redraw: () => Promise<void> }} ListContext
 * @typedef {{ line: string, content: (HTMLElement | false)[] }} Listing
 */

const ROWS_AT_A_TIME = 50;
const PAGES_AT_FIRST = 10;
/** Each offer that is shown costs the site a few requests. */
const OFFERS_AT_A_TIME = 10;
/** The API gives no more at a time. The filter finds the rest. */
const MAX_ROWS = 1000;

/** How many rows of each list are shown. A cause that is here is unfolded. @type {Map<string, number>} */
export const shownRows = new Map();

/** @param {ListContext} context @param {string} key @param {number} shown @param {number} total */
function showMoreButton(context, key, shown, total, step = ROWS_AT_A_TIME) {
  if (shown >= total) return false;
  if (shown >= MAX_ROWS) return make("p", "blank", `The filter finds the other ${formatNumber(total - shown)}.`);
  const lengthen = () => {
    shownRows.set(key, Math.min(shown + step, MAX_ROWS));
    return context.redraw();
  };
  return button(showMoreLabel(total - shown), lengthen, "more", `more ${key}`);
}

/** @param {HTMLElement[]} rows @param {string} otherwise */
const rowList = (rows, otherwise) => (rows.length ? make("ul", "rows", ...rows) : make("p", "empty", otherwise));

/** @param {ListContext} context @returns {Promise<Listing>} */
export async function causeList(context) {
  const { site, status, q } = context;
  /** @type {{ causes: Cause[], total: number, bugs: number }} */
  const { causes, total, bugs } = await get(siteRoute(site, "causes", { status, q, limit: shownRows.get("causes") ?? ROWS_AT_A_TIME }));
  const nothing = q || status ? "Nothing matches these filters." : site.last_sweep ? "No open bugs." : "The first sweep has not ended yet.";
  return {
    line: bugs ? `${count(bugs, status ? "bug" : "open bug")}, with ${count(total, "cause")}` : "",
    content: [rowList(await Promise.all(causes.map((cause) => causeRow(context, cause))), nothing), showMoreButton(context, "causes", causes.length, total)],
  };
}

/** @param {ListContext} context @param {number} id @param {string} causeKey @param {HTMLElement} opener */
function bugRow(context, id, causeKey, opener) {
  const key = `bug ${id} ${causeKey}`;
  return make("li", "", Object.assign(withFocusKey(key, opener), { onclick: () => context.show(id, key) }));
}

/** @param {ListContext} context @param {Cause} cause */
async function causeRow(context, cause) {
  const key = `${cause.status} ${cause.rule} ${cause.cause}`;
  // A cause with an address reads "ADDRESS: what is wrong".
  const split = cause.target ? cause.cause.indexOf(": ") : -1;
  const [title, message] = split > 0 ? [displayAddress(cause.cause.slice(0, split), context.site), cause.cause.slice(split + 2)] : [cause.cause];
  const about = make("span", "about", make("span", "rule", cause.rule), message && make("span", "", message));
  const reach = make("span", "reach", cause.bugs === 1 ? displayAddress(cause.page, context.site) : count(cause.bugs, "page"));
  const cells = [badge(cause.status), make("span", "what", make("span", "title", title), about), reach];
  if (cause.bugs === 1) {
    return bugRow(context, cause.id, key, make("button", "plain row", ...cells));
  }
  const summary = withFocusKey(key, make("summary", "row", ...cells));
  const details = Object.assign(make("details", "", summary, shownRows.has(key) && (await causeBody(context, cause, key))), { open: shownRows.has(key) });
  details.ontoggle = () => {
    if (details.open === shownRows.has(key)) return;
    if (details.open) shownRows.set(key, PAGES_AT_FIRST);
    else shownRows.delete(key);
    context.redraw();
  };
  return make("li", "", details);
}

/** @param {ListContext} context @param {Cause} cause @param {string} key */
async function causeBody(context, cause, key) {
  const { site, q } = context;
  const which = { status: cause.status, rule: cause.rule, cause: cause.cause, q };
  /** @type {{ bugs: Bug[], total: number }} */
  const { bugs, total } = await get(siteRoute(site, "bugs", { ...which, limit: shownRows.get(key) ?? PAGES_AT_FIRST }));
  const rows = bugs.map((bug) => {
    const cells = [make("span", "number", `#${bug.id}`), make("span", "address", displayAddress(bug.page, site)), relativeTime(bug.filed)];
    return bugRow(context, bug.id, key, make("button", "row", ...cells));
  });
  const target = site.fixable_rules.includes(cause.rule) ? cause.target : null;
  /** @param {"ignore" | "retry"} action */
  const all = (action) => button(capitalize(`${action} all…`), () => actOnMany(site, which, total, action), "button", `${action} ${key}`);
  const buttons = [
    cause.status === "review" && button("Approve all…", () => approveMany(site, which, cause), "button primary", `approve ${key}`),
    target && isOpen(cause.status) && mayWrite(site) && button("Give its right address…", () => fixLink(site, target), "button", `fix ${key}`),
    ["blocked", "waiting", "ignored"].includes(cause.status) && all("retry"),
    isOpen(cause.status) && all("ignore"),
  ];
  return make("div", "body", make("ul", "pages", ...rows), make("div", "buttons", ...(mayDecide(site) ? buttons : []), showMoreButton(context, key, bugs.length, total)));
}

/** @param {ListContext} context @returns {Promise<Listing>} */
export async function candidateList(context) {
  const { site, q } = context;
  /** @type {{ offers: Offer[], total: number }} */
  const { offers, total } = await get(siteRoute(site, "candidates", { q, text: "false", limit: shownRows.get("offers") ?? OFFERS_AT_A_TIME }));
  const rows = rowList(offers.map((offer) => offerView(site, offer)), q ? "Nothing matches this filter." : "No link has a candidate to decide on.");
  const inDetectMode = site.mode === "detect" ? ". This site is in detect mode, so nothing can be accepted." : "";
  return {
    line: total ? `${count(total, "cause")} to decide on${inDetectMode}` : "",
    content: [rows, showMoreButton(context, "offers", offers.length, total, OFFERS_AT_A_TIME)],
  };
}

/** @param {ListContext} context @returns {Promise<Listing>} */
export async function proposalList({ site }) {
  /** @type {{ proposals: Proposal[] }} */
  const { proposals } = await get(siteRoute(site, "proposals"));
  const rows = proposals.map(({ id, rule, kind, guard, notes }) => {
    const last = notes[notes.length - 1];
    const evidence = make("span", "line", make("span", "", capitalize(last.text)), relativeTime(last.at));
    const what = make("div", "what", make("span", "title", rule), make("p", "", ...withCodeSpans(guard)), evidence);
    const close = mayDecide(site) && button("Close…", () => closeProposal(site, id), "button", `close ${id}`);
    return make("li", "plain", make("span", `badge ${kind === "leak" ? "error" : "warning"}`, kind), what, close);
  });
  return { line: "A leak got past its guard. A gap keeps happening, and has no whole guard.", content: [rowList(rows, "No open proposals.")] };
}

/** @param {ListContext} context @returns {Promise<Listing>} */
export async function runList(context) {
  /** @type {{ runs: Run[], total: number }} */
  const { runs, total } = await get(siteRoute(context.site, "runs", { limit: shownRows.get("runs") ?? ROWS_AT_A_TIME }));
  const rows = runs.map(({ id, kind, started, ended, outcome, status }) => {
    const tone = status === "failed" ? "error" : { heal: "good", undo: "warning" }[kind] ?? "info";
    const took = ended && make("span", "", `${((Date.parse(ended) - Date.parse(started)) / 1000).toFixed(1)} s`);
    const what = make("div", "what", make("p", "", ...withCodeSpans(capitalize(outcome ?? "Not ended"))), make("span", "about", make("span", "", `Run ${id}`), took));
    return make("li", "plain", make("span", `badge ${tone}`, kind), what, make("span", "reach", relativeTime(started)));
  });
  return { line: count(total, "run"), content: [rowList(rows, "No runs yet."), showMoreButton(context, "runs", runs.length, total)] };
}
