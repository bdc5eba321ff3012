// The lists below the chart. The daemon groups, filters and pages them, so their length costs the page nothing.

import { actOnMany, approveMany, closeProposal, giveAddress } from "./actions.js";
import { get, route } from "./api.js";
import { badge, button, count, figure, isOpen, keyed, make, prose, readable, sentence, time } from "./parts.js";

/** @import { Bug, Cause, Proposal, Run, Site } from "./api.js" */
/**
 * @typedef {{ site: Site, status: string, q: string, show: (bug: number, row: string) => void, redraw: () => Promise<void> }} Asked
 * @typedef {{ line: string, content: (HTMLElement | false)[] }} Listing
 */

const ROWS = 50;
const PAGES = 10;
/** The API gives no more at a time. The filter finds the rest. */
const MOST = 1000;

/** How many rows of each list are shown. A cause that is here is unfolded. @type {Map<string, number>} */
export const lengths = new Map();

/** @param {Asked} asked @param {string} key @param {number} shown @param {number} total */
function more(asked, key, shown, total) {
  if (shown >= total) return false;
  if (shown >= MOST) return make("p", "blank", `The filter finds the other ${figure(total - shown)}.`);
  const lengthen = () => {
    lengths.set(key, Math.min(shown + ROWS, MOST));
    return asked.redraw();
  };
  return button(`Show more (${figure(total - shown)} left)`, lengthen, "more", `more ${key}`);
}

/** @param {HTMLElement[]} rows @param {string} otherwise */
const list = (rows, otherwise) => (rows.length ? make("ul", "rows", ...rows) : make("p", "empty", otherwise));

/** @param {Asked} asked @returns {Promise<Listing>} */
export async function causes(asked) {
  const { site, status, q } = asked;
  /** @type {{ causes: Cause[], total: number, bugs: number }} */
  const { causes, total, bugs } = await get(route(site, "causes", { status, q, limit: lengths.get("causes") ?? ROWS }));
  const nothing = q || status ? "Nothing matches these filters." : site.last_sweep ? "No open bugs." : "The first sweep has not ended yet.";
  return {
    line: bugs ? `${count(bugs, status ? "bug" : "open bug")}, with ${count(total, "cause")}` : "",
    content: [list(await Promise.all(causes.map((cause) => causeRow(asked, cause))), nothing), more(asked, "causes", causes.length, total)],
  };
}

/** @param {Asked} asked @param {number} id @param {string} causeKey @param {HTMLElement} opener */
function bugRow(asked, id, causeKey, opener) {
  const key = `bug ${id} ${causeKey}`;
  return make("li", "", Object.assign(keyed(key, opener), { onclick: () => asked.show(id, key) }));
}

/** @param {Asked} asked @param {Cause} cause */
async function causeRow(asked, cause) {
  const key = `${cause.status} ${cause.rule} ${cause.cause}`;
  // A cause with an address reads "ADDRESS: what is wrong".
  const split = cause.target ? cause.cause.indexOf(": ") : -1;
  const [title, message] = split > 0 ? [readable(cause.cause.slice(0, split), asked.site), cause.cause.slice(split + 2)] : [cause.cause];
  const about = make("span", "about", make("span", "rule", cause.rule), message && make("span", "", message));
  const reach = make("span", "reach", cause.bugs === 1 ? readable(cause.page, asked.site) : count(cause.bugs, "page"));
  const cells = [badge(cause.status), make("span", "what", make("span", "title", title), about), reach];
  if (cause.bugs === 1) {
    return bugRow(asked, cause.id, key, make("button", "plain row", ...cells));
  }
  const summary = keyed(key, make("summary", "row", ...cells));
  const details = Object.assign(make("details", "", summary, lengths.has(key) && (await causeBody(asked, cause, key))), { open: lengths.has(key) });
  details.ontoggle = () => {
    if (details.open === lengths.has(key)) return;
    if (details.open) lengths.set(key, PAGES);
    else lengths.delete(key);
    asked.redraw();
  };
  return make("li", "", details);
}

/** @param {Asked} asked @param {Cause} cause @param {string} key */
async function causeBody(asked, cause, key) {
  const { site, q } = asked;
  const which = { status: cause.status, rule: cause.rule, cause: cause.cause, q };
  /** @type {{ bugs: Bug[], total: number }} */
  const { bugs, total } = await get(route(site, "bugs", { ...which, limit: lengths.get(key) ?? PAGES }));
  const rows = bugs.map((bug) => {
    const cells = [make("span", "number", `#${bug.id}`), make("span", "address", readable(bug.page, site)), time(bug.filed)];
    return bugRow(asked, bug.id, key, make("button", "row", ...cells));
  });
  const target = cause.rule === "dead-link" ? cause.target : null;
  /** @param {"ignore" | "retry"} action */
  const all = (action) => button(sentence(`${action} all…`), () => actOnMany(site, which, total, action), "button", `${action} ${key}`);
  const buttons = [
    cause.status === "review" && button("Approve all…", () => approveMany(site, which, cause), "button primary", `approve ${key}`),
    target && isOpen(cause.status) && site.mode !== "detect" && button("Give its right address…", () => giveAddress(site, target), "button", `fix ${key}`),
    ["blocked", "waiting", "ignored"].includes(cause.status) && all("retry"),
    isOpen(cause.status) && all("ignore"),
  ];
  return make("div", "body", make("ul", "pages", ...rows), make("div", "buttons", ...buttons, more(asked, key, bugs.length, total)));
}

/** @param {Asked} asked @returns {Promise<Listing>} */
export async function proposals({ site }) {
  /** @type {{ proposals: Proposal[] }} */
  const { proposals } = await get(route(site, "proposals"));
  const rows = proposals.map(({ id, rule, kind, guard, notes }) => {
    const last = notes[notes.length - 1];
    const evidence = make("span", "line", make("span", "", sentence(last.text)), time(last.at));
    const what = make("div", "what", make("span", "title", rule), make("p", "", ...prose(guard)), evidence);
    const close = button("Close…", () => closeProposal(site, id), "button", `close ${id}`);
    return make("li", "plain", make("span", `badge ${kind === "leak" ? "error" : "warning"}`, kind), what, close);
  });
  return { line: "A leak got past its guard. A gap keeps happening, and has no whole guard.", content: [list(rows, "No open proposals.")] };
}

/** @param {Asked} asked @returns {Promise<Listing>} */
export async function runs(asked) {
  /** @type {{ runs: Run[], total: number }} */
  const { runs, total } = await get(route(asked.site, "runs", { limit: lengths.get("runs") ?? ROWS }));
  const rows = runs.map(({ id, kind, started, ended, outcome, status }) => {
    const tone = status === "failed" ? "error" : { heal: "good", undo: "warning" }[kind] ?? "info";
    const took = ended && make("span", "", `${((Date.parse(ended) - Date.parse(started)) / 1000).toFixed(1)} s`);
    const what = make("div", "what", make("p", "", ...prose(sentence(outcome ?? "Not ended"))), make("span", "about", make("span", "", `Run ${id}`), took));
    return make("li", "plain", make("span", `badge ${tone}`, kind), what, make("span", "reach", time(started)));
  });
  return { line: count(total, "run"), content: [list(rows, "No runs yet."), more(asked, "runs", runs.length, total)] };
}
