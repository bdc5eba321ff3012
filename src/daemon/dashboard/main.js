// Keeps the page in step with its address and with the daemon.

import { Refusal, get, hasToken, useToken } from "./api.js";
import { bugView, forgetShownDiff } from "./bug.js";
import { causes, lengths, proposals, runs } from "./lists.js";
import { allSites, oneSite, siteLinks } from "./overview.js";
import { STATUSES, byId, byKey, figure, fill, keyed, make, say, sentence, updateTimes, wordsOf } from "./parts.js";

/** @import { Site, Status } from "./api.js" */

const POLL_MILLISECONDS = 2500;
const THEME = "sitemend-theme";

const search = /** @type {HTMLInputElement} */ (byId("search"));
const drawer = /** @type {HTMLDialogElement} */ (byId("bug"));
/** All of it is in the address, so that every view can be linked to. */
const state = { site: "", view: "", status: "", q: "", bug: "" };
/** What each part of the page was last drawn from. */
const drawn = { overview: "", list: "", bug: "" };
/** @type {Site[]} */
let sites = [];

const currentSite = () => (sites.length === 1 ? sites[0] : sites.find((site) => site.name === state.site));

/** Whether `part` is out of date. It counts as drawn from here on. @param {keyof drawn} part @param {unknown[]} sources */
function isStale(part, ...sources) {
  const before = drawn[part];
  drawn[part] = JSON.stringify(sources);
  return drawn[part] !== before;
}

/** @param {Partial<typeof state>} change */
function go(change) {
  Object.assign(state, change);
  const address = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
  // The back button leaves a bug, and does not replay what was typed.
  if (change.bug) history.pushState(null, "", address);
  else history.replaceState(null, "", address);
  if (!("bug" in change)) lengths.clear();
  draw();
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const token = given.get("token");
  if (token) {
    // The sign-in link. Its token must not stay in the address, which people copy and share.
    useToken(token);
    given.delete("token");
    history.replaceState(null, "", `#${given}`);
  }
  if ((given.get("site") ?? "") !== state.site) lengths.clear();
  for (const name of /** @type {(keyof state)[]} */ (Object.keys(state))) state[name] = given.get(name) ?? "";
  search.value = state.q;
}

/** @param {"view" | "status"} name @param {string} value @param {string} label @param {number} [number] */
function choice(name, value, label, number, className = "") {
  const element = keyed(`${name} ${value}`, make("button", className, label, number !== undefined && make("span", "", ` ${figure(number)}`)));
  return Object.assign(element, { name, value, ariaPressed: `${state[name] === value}`, onclick: () => go({ [name]: value }) });
}

function draw() {
  const site = currentSite();
  document.title = site ? `${site.name} · sitemend` : "sitemend";
  byId("work").hidden = !site;
  const shown = sites.map((one) => (site && one !== site ? [one.name, one.health] : { ...one, revision: 0 }));
  if (isStale("overview", shown)) {
    fill(byId("sites"), ...siteLinks(sites, site));
    fill(byId("overview"), ...(site ? oneSite(site) : sites.length ? allSites(sites) : []));
  }
  if (site && isStale("list", site.name, site.revision, state.view, state.status, state.q)) drawList();
  drawBug(site);
}

/** The key of the row that opened the bug. A bug has a row under each of its causes. */
let openingRow = "";

/** @param {number} id @param {string} row */
function showBug(id, row) {
  openingRow = row;
  go({ bug: `${id}` });
}

let listings = 0;

async function drawList() {
  const [site, turn] = [currentSite(), ++listings];
  if (!site) return;
  const view = state.view === "proposals" ? proposals : state.view === "runs" ? runs : causes;
  fill(byId("views"), choice("view", "", "Bugs", site.open), choice("view", "proposals", "Proposals", site.proposals), choice("view", "runs", "Runs"));
  const listed = { ...site.bugs, ignored: site.bugs.ignored + site.partly_ignored };
  const statuses = /** @type {Status[]} */ (Object.keys(STATUSES)).filter((status) => listed[status] > 0 || status === state.status);
  const chips = statuses.map((status) => choice("status", status, sentence(STATUSES[status]), listed[status], `key is-${status}`));
  fill(byId("statuses"), choice("status", "", "All open", site.open), ...chips);
  search.hidden = byId("statuses").hidden = view !== causes;
  try {
    const { line, content } = await view({ site, status: state.status, q: state.q, show: showBug, redraw: drawList });
    if (turn !== listings) return;
    if (byId("status").textContent !== line) fill(byId("status"), line);
    fill(byId("results"), ...content);
  } catch (error) {
    if (turn !== listings) return;
    drawn.list = "";
    fill(byId("results"), make("p", "empty", sentence(wordsOf(error))));
  }
}

/** @param {Site | undefined} site */
async function drawBug(site) {
  if (!isStale("bug", site?.name, site?.revision, site?.activity, state.bug)) return;
  if (!site || !state.bug) return drawer.close();
  const wanted = drawn.bug;
  try {
    const content = await bugView(site, Number(state.bug), () => drawer.close());
    if (wanted !== drawn.bug) return;
    if (!drawer.firstChild) drawer.append(make("div", "sheet"));
    fill(/** @type {HTMLElement} */ (drawer.firstChild), ...content);
    drawer.dataset.bug = state.bug;
    if (!drawer.open) drawer.showModal();
    // The button that was pressed may be gone.
    else if (document.activeElement === document.body) byKey(drawer, "×")?.focus();
  } catch (error) {
    if (wanted !== drawn.bug) return;
    go({ bug: "" });
    say(sentence(wordsOf(error)), "error");
  }
}

let readings = 0;

async function refresh() {
  const turn = ++readings;
  /** @type {{ sites: Site[] } | Refusal} */
  const answer = await get("api/sites").catch((error) => error);
  if (turn !== readings) return;
  const needsToken = answer instanceof Refusal && answer.status === 401;
  const isLost = answer instanceof Error && !needsToken;
  const wasAsked = !byId("login").hidden;
  byId("login").hidden = !needsToken;
  byId("offline").hidden = !isLost;
  if (needsToken) {
    sites = [];
    fill(byId("refused"), hasToken() && "That is not the token.");
    if (!wasAsked) byId("token").focus();
  } else if (answer instanceof Error) {
    if (!byId("offline").textContent) fill(byId("offline"), `${sentence(answer.message)} What you see may be out of date.`);
    // A daemon that starts again counts its revisions from zero.
    drawn.list = "";
    return;
  } else {
    fill(byId("offline"));
    sites = answer.sites;
  }
  draw();
  updateTimes();
}

async function poll() {
  if (!document.hidden && byId("login").hidden) await refresh();
  setTimeout(poll, POLL_MILLISECONDS);
}

/** @param {number} step */
function moveFocus(step) {
  const rows = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("#results .row"))];
  const at = rows.findIndex((row) => row === document.activeElement);
  rows[Math.min(Math.max(at + step, 0), rows.length - 1)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target instanceof HTMLInputElement) {
    if (event.target === search && (event.key === "ArrowDown" || event.key === "Enter")) moveFocus(1);
    else return;
  } else if (event.key === "/") search.focus();
  else if (event.key === "j" || event.key === "k") moveFocus(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});

let typing = 0;
search.oninput = () => {
  clearTimeout(typing);
  typing = window.setTimeout(() => go({ q: search.value }), 150);
};

drawer.addEventListener("click", (event) => event.target === drawer && drawer.close());
drawer.onclose = () => {
  if (drawer.open) return;
  forgetShownDiff();
  document.body.append(byId("toast"));
  // The list may have been drawn anew since the row that opened the bug had the focus.
  byKey(byId("results"), openingRow)?.focus();
  if (state.bug === drawer.dataset.bug) go({ bug: "" });
};

byId("login").onsubmit = (event) => {
  event.preventDefault();
  useToken(/** @type {HTMLInputElement} */ (byId("token")).value.trim());
  refresh();
};

const root = document.documentElement;
root.dataset.theme = localStorage.getItem(THEME) ?? "";
byId("theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME, (root.dataset.theme = isDark ? "light" : "dark"));
};

addEventListener("hashchange", () => {
  readAddress();
  if (byId("login").hidden) draw();
  else refresh();
});
addEventListener("changed", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
readAddress();
poll();
