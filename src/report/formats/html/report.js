// Filters and lists the findings. Only what is on screen is in the document, and a site's text is only ever a text node.

// The report is one file, so `mod.rs` puts shared.js in the place of this import, which must stay on one line.
import { SEVERITIES, afterTyping, byId, count, formatNumber, linkTo, make, shortAddress, showMoreLabel, toggleTheme } from "./shared.js";

/** @import { Severity } from "./shared.js" */
/**
 * @typedef {[page: number, line: number, column: number, context: number, rendered: 0 | 1, source: number]} Place
 * @typedef {{ rule: string, severity: Severity, message: string, target?: string, fix?: string, hint?: string,
 *   verbatim?: boolean, places: Place[] }} Cause
 * @typedef {{ target: string, reason: string }} Unverified
 * @typedef {{ origin: string, rules: Record<string, string>, pages: string[], sources: string[],
 *   contexts: [before: string, marked: string, after: string, fix: string][], causes: Cause[], unverified: Unverified[] }} Data
 * @typedef {{ cause: Cause, places: Place[] }} Match
 * @typedef {{ page: number, matches: Match[], rank: number, count: number }} PageMatch
 */

const ROWS_AT_A_TIME = 50;
const PLACES_AT_FIRST = 3;
/** A list this short opens whole; a longer one opens its first row. */
const OPEN_UP_TO = 6;

/** @type {Data} */
const data = JSON.parse(byId("data").textContent ?? "");
const search = /** @type {HTMLInputElement} */ (byId("search"));
const state = { view: "causes", q: "", rule: "", severity: "" };

/** @param {Place[]} places */
const pageCount = (places) => new Set(places.map(([page]) => page)).size;

/** @param {string} address */
const displayAddress = (address) => shortAddress(address, data.origin);

/** @param {string} address */
const addressLink = (address) => linkTo(address, displayAddress(address));

/** @param {number} page */
const pageAddress = (page) => data.origin + data.pages[page];

/**
 * Shows the first rows, with a button for more.
 * @template T
 * @param {T[]} items @param {number} atFirst @param {string} className @param {(item: T) => HTMLElement} row
 */
function growingList(items, atFirst, className, row) {
  const list = make("ul", className);
  const more = make("button", "more");
  const grow = (/** @type {number} */ by) => {
    const rows = items.slice(list.children.length, list.children.length + by).map((item) => make("li", "", row(item)));
    list.append(...rows);
    const left = items.length - list.children.length;
    more.textContent = showMoreLabel(left);
    more.hidden = left === 0;
    return rows[0];
  };
  grow(atFirst);
  more.addEventListener("click", () => {
    /** @type {HTMLElement | null} */ (grow(ROWS_AT_A_TIME).querySelector("summary, a"))?.focus();
  });
  return make("div", "", list, more);
}

/** Makes a row that builds its body when first opened. @param {Severity} severity @param {Node[]} head @param {() => Node} body */
function foldedRow(severity, head, body) {
  const details = make("details", severity, make("summary", "", ...head));
  details.addEventListener("toggle", () => details.append(make("div", "body", body())), { once: true });
  return details;
}

/** @param {Place} place */
function excerpt([, , , context]) {
  const [before, marked, after, fix] = data.contexts[context];
  const text = before + marked + after && make("code", "excerpt", before, marked && make("mark", "", marked), after);
  return make("div", "context", text, fix && make("dl", "facts", make("dt", "", "Fix"), make("dd", "fix", fix)));
}

/** @param {Place} place */
const sourceOf = ([, , , , , source]) => data.sources[source - 1] ?? "";

/** @param {Place} place */
function position(place) {
  const [, line, column, , rendered] = place;
  if (sourceOf(place)) return make("code", "position source", sourceOf(place));
  return line > 0 && make("span", "position", `line ${line}, column ${column}${rendered ? ", as rendered" : ""}`);
}

/** @param {Cause} cause */
function adviceList({ fix, hint, target }) {
  const facts = make("dl", "facts");
  if (target) facts.append(make("dt", "", "Target"), make("dd", "", linkTo(target, target)));
  if (fix) facts.append(make("dt", "", "Fix"), make("dd", "fix", fix));
  if (hint) facts.append(make("dt", "", "Hint"), make("dd", "", hint));
  return facts;
}

/** @param {Cause} cause @param {string | false} where */
function heading(cause, where) {
  const target = cause.target && (cause.verbatim ? cause.target : displayAddress(cause.target));
  const title = make("span", "title", target ?? cause.message);
  const notes = [cause.target && cause.message, where].map((note) => note && make("span", "", note));
  const about = make("span", "about", make("span", "rule", cause.rule), ...notes);
  return [make("span", `badge ${cause.severity}`, cause.severity), make("span", "what", title, about)];
}

/** @param {Match} match */
function causeRow({ cause, places }) {
  const placeRow = (/** @type {Place} */ place) =>
    make("div", "place", make("div", "where", addressLink(pageAddress(place[0])), position(place)), excerpt(place));
  const pages = pageCount(places);
  const onlyPage = pages === 1 && (sourceOf(places[0]) ? `in ${sourceOf(places[0])}` : `on ${displayAddress(data.pages[places[0][0]])}`);
  const head = [...heading(cause, onlyPage), make("span", "reach", count(pages, "page"))];
  return foldedRow(cause.severity, head, () =>
    make("div", "", adviceList(cause), growingList(places, PLACES_AT_FIRST, "places", placeRow)),
  );
}

/** @param {PageMatch} pageMatch */
function pageRow({ page, matches, rank, count: defects }) {
  const rules = [...new Set(matches.map(({ cause }) => cause.rule))].map((rule) => make("span", "rule", rule));
  const what = make("span", "what", make("span", "title", displayAddress(data.pages[page])), make("span", "about", ...rules));
  const severity = SEVERITIES[rank];
  const head = [make("span", `badge ${severity}`, severity), what, make("span", "reach", count(defects, "defect"))];
  return foldedRow(severity, head, () => {
    const all = matches.flatMap(({ cause, places }) => places.map((place) => ({ cause, place })));
    all.sort((a, b) => a.place[1] - b.place[1] || a.place[2] - b.place[2]);
    const rows = growingList(all, ROWS_AT_A_TIME, "places", ({ cause, place }) => {
      const where = make("div", "where", make("span", "", make("span", "rule", cause.rule), " ", cause.message), position(place));
      return make("div", "place", where, excerpt(place), adviceList(cause));
    });
    return make("div", "", make("dl", "facts", make("dt", "", "Page"), make("dd", "", addressLink(pageAddress(page)))), rows);
  });
}

/** @param {Unverified} entry */
const unverifiedRow = ({ target, reason }) => make("div", "unverified", addressLink(target), make("span", "about", reason));

/** Lower-case text to search in, made on the first search. @type {Record<"pages" | "contexts" | "sources" | "causes", string[]> | undefined} */
let searchTexts;

/** Finds the places where every word of the search is found, in the cause, the page, the source or the excerpt. @returns {Match[]} */
function searchCauses() {
  const words = searchWords();
  if (words.length === 0) return data.causes.map((cause) => ({ cause, places: cause.places }));
  const { pages, contexts, sources, causes } = (searchTexts ??= {
    pages: data.pages.map((page) => `${page} ${displayAddress(page)}`.toLowerCase()),
    contexts: data.contexts.map((parts) => parts.slice(0, 3).join("").toLowerCase()),
    sources: ["", ...data.sources].map((source) => source.toLowerCase()),
    causes: data.causes.map(({ rule, message, target = "", fix, hint }) =>
      [rule, message, target, displayAddress(target), fix, hint].join(" ").toLowerCase(),
    ),
  });
  return data.causes.flatMap((cause, index) => {
    const missing = words.filter((word) => !causes[index].includes(word));
    const places = cause.places.filter(([page, , , context, , source]) =>
      missing.every((word) => pages[page].includes(word) || contexts[context].includes(word) || sources[source].includes(word)),
    );
    return places.length > 0 ? [{ cause, places }] : [];
  });
}

const searchWords = () => state.q.toLowerCase().split(/\s+/).filter(Boolean);

/** Groups the matches by page, the worst page first. @param {Match[]} matches */
function groupByPage(matches) {
  /** @type {Map<number, PageMatch>} */
  const pages = new Map();
  for (const { cause, places } of matches) {
    for (const place of places) {
      const entry = pages.get(place[0]) ?? { page: place[0], matches: [], rank: SEVERITIES.length, count: 0 };
      pages.set(place[0], entry);
      if (entry.matches.at(-1)?.cause !== cause) entry.matches.push({ cause, places: [] });
      entry.matches.at(-1)?.places.push(place);
      entry.rank = Math.min(entry.rank, SEVERITIES.indexOf(cause.severity));
      entry.count++;
    }
  }
  return [...pages.values()].sort((a, b) => a.rank - b.rank || b.count - a.count || a.page - b.page);
}

function draw() {
  const { view, rule, severity } = state;
  const matches = searchCauses().filter(
    ({ cause }) => (!rule || cause.rule === rule) && (!severity || cause.severity === severity),
  );
  const pages = groupByPage(matches);
  const words = searchWords();
  const unverified = data.unverified.filter(({ target, reason }) =>
    words.every((word) => `${target} ${reason}`.toLowerCase().includes(word)),
  );

  for (const button of document.querySelectorAll("button[name]")) {
    const { name, value } = /** @type {HTMLButtonElement} */ (button);
    button.setAttribute("aria-pressed", String(state[/** @type {keyof typeof state} */ (name)] === value));
  }
  const totals = { causes: matches.length, pages: pages.length, unverified: unverified.length };
  for (const [name, total] of Object.entries(totals)) byId(`${name}-total`).textContent = formatNumber(total);

  const isFiltered = Boolean(state.q || rule || severity);
  const found = `${count(matches.length, "cause")} on ${count(pages.length, "page")}`;
  const within = [severity, rule && `${rule}: ${data.rules[rule] ?? ""}`].filter(Boolean).join(" · ");
  byId("status").textContent =
    view === "unverified"
      ? `${formatNumber(unverified.length)} tried without a clear answer. They are neither defects nor known to be fine.`
      : `${found}${within ? ` · ${within}` : ", most important first"}`;
  byId("clear").hidden = !isFiltered;

  const lists = {
    causes: () => growingList(matches, ROWS_AT_A_TIME, "rows", causeRow),
    pages: () => growingList(pages, ROWS_AT_A_TIME, "rows", pageRow),
    unverified: () => growingList(unverified, ROWS_AT_A_TIME, "rows", unverifiedRow),
  };
  const shown = /** @type {keyof typeof lists} */ (view);
  const empty = () => make("p", "empty", isFiltered ? "Nothing matches these filters." : "Nothing here.");
  byId("results").replaceChildren(totals[shown] > 0 ? lists[shown]() : empty());
  const rows = [...byId("results").querySelectorAll("details")];
  for (const row of rows.slice(0, rows.length <= OPEN_UP_TO ? OPEN_UP_TO : 1)) row.open = true;
}

/** The address holds the filters, so that a filtered view can be sent to someone. @param {Partial<typeof state>} change */
function navigate(change) {
  Object.assign(state, change);
  const kept = Object.entries(state).filter(([name, value]) => value && !(name === "view" && value === "causes"));
  try {
    history.replaceState(null, "", `#${new URLSearchParams(kept)}`);
  } catch {
    // A sandboxed viewer has no address to change.
  }
  draw();
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const oneOf = (/** @type {string} */ name, /** @type {string[]} */ known) => known.find((one) => one === given.get(name));
  state.view = oneOf("view", ["pages", "unverified"]) ?? "causes";
  state.rule = oneOf("rule", Object.keys(data.rules)) ?? "";
  state.severity = oneOf("severity", SEVERITIES) ?? "";
  state.q = search.value = given.get("q") ?? "";
  draw();
}

function clearFilters() {
  search.value = "";
  navigate({ q: "", rule: "", severity: "" });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") return clearFilters();
  if (event.target === search) return;
  if (event.key === "/") {
    event.preventDefault();
    search.select();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll("summary")];
    const at = rows.findIndex((row) => row.parentElement?.contains(document.activeElement));
    rows[Math.max(0, at + (event.key === "j" ? 1 : -1))]?.focus();
  }
}

for (const button of document.querySelectorAll("button[name]")) {
  const { name, value } = /** @type {HTMLButtonElement} */ (button);
  button.addEventListener("click", () => {
    if (name === "view") return navigate({ view: value });
    const isOn = button.getAttribute("aria-pressed") === "true";
    navigate({ [name]: isOn ? "" : value, view: state.view === "unverified" ? "causes" : state.view });
  });
}
afterTyping(search, 80, () => navigate({ q: search.value }));
byId("clear").addEventListener("click", () => {
  clearFilters();
  search.focus();
});
byId("theme").addEventListener("click", toggleTheme);
addEventListener("keydown", onKey);
addEventListener("hashchange", readAddress);
for (const control of document.querySelectorAll("[data-needs-script]")) control.removeAttribute("hidden");
readAddress();
