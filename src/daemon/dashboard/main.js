// Keeps the page in step with its address and with the daemon.

import { ApiError, forgetToken, get, hasToken, storeToken } from "./api.js";
import { bugView, forgetShownDiff } from "./bug.js";
import { STATUS_LABELS, byFocusKey, capitalize, errorMessage, setContent, showToast, updateTimes, withFocusKey } from "./components.js";
import { candidateList, causeList, proposalList, runList, shownRows } from "./lists.js";
import { allSitesView, siteLinks, siteView } from "./overview.js";
import { afterTyping, byId, formatNumber, make, toggleTheme } from "./shared.js";

/** @import { Site, Status } from "./api.js" */

const POLL_MILLISECONDS = 2500;
const THEME_KEY = "sitemend-theme";
const VIEWS = new Map([["candidates", candidateList], ["proposals", proposalList], ["runs", runList]]);

const search = /** @type {HTMLInputElement} */ (byId("search"));
const drawer = /** @type {HTMLDialogElement} */ (byId("bug"));
/** The whole state is in the address, so that every view can be linked to. */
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
function navigate(change) {
  Object.assign(state, change);
  const address = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
  // The back button leaves a bug, and does not replay what was typed.
  if (change.bug) history.pushState(null, "", address);
  else history.replaceState(null, "", address);
  if (!("bug" in change)) shownRows.clear();
  draw();
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const token = given.get("token");
  if (token) {
    // The sign-in link. Its token must not stay in the address, which people copy and share.
    storeToken(token);
    given.delete("token");
    history.replaceState(null, "", `#${given}`);
  }
  if ((given.get("site") ?? "") !== state.site) shownRows.clear();
  for (const name of /** @type {(keyof state)[]} */ (Object.keys(state))) state[name] = given.get(name) ?? "";
  search.value = state.q;
}

/** @param {"view" | "status"} name @param {string} value @param {string} label @param {number} [number] */
function choiceButton(name, value, label, number, className = "") {
  const element = withFocusKey(`${name} ${value}`, make("button", className, label, number !== undefined && make("span", "", ` ${formatNumber(number)}`)));
  return Object.assign(element, { name, value, ariaPressed: `${state[name] === value}`, onclick: () => navigate({ [name]: value }) });
}

function draw() {
  const site = currentSite();
  document.title = site ? `${site.name} · sitemend` : "sitemend";
  byId("work").hidden = !site;
  const shown = sites.map((one) => (site && one !== site ? [one.name, one.health] : { ...one, revision: 0 }));
  if (isStale("overview", shown)) {
    setContent(byId("sites"), ...siteLinks(sites, site));
    setContent(byId("overview"), ...(site ? siteView(site) : sites.length ? allSitesView(sites) : []));
  }
  if (site && isStale("list", site.name, site.access, site.revision, state.view, state.status, state.q)) drawList();
  drawBug(site);
}

/** The key of the row that opened the bug. A bug has a row under each of its causes. */
let openingRow = "";

/** @param {number} id @param {string} row */
function showBug(id, row) {
  openingRow = row;
  navigate({ bug: `${id}` });
}

let latestListRequest = 0;

async function drawList() {
  const [site, turn] = [currentSite(), ++latestListRequest];
  if (!site) return;
  const view = VIEWS.get(state.view) ?? causeList;
  const candidates = (site.with_candidates > 0 || view === candidateList) && choiceButton("view", "candidates", "Candidates", site.with_candidates);
  setContent(byId("views"), choiceButton("view", "", "Bugs", site.open), candidates, choiceButton("view", "proposals", "Proposals", site.proposals), choiceButton("view", "runs", "Runs"));
  const listed = { ...site.bugs, ignored: site.bugs.ignored + site.partly_ignored };
  const statuses = /** @type {Status[]} */ (Object.keys(STATUS_LABELS)).filter((status) => listed[status] > 0 || status === state.status);
  const chips = statuses.map((status) => choiceButton("status", status, capitalize(STATUS_LABELS[status]), listed[status], `key is-${status}`));
  setContent(byId("statuses"), choiceButton("status", "", "All open", site.open), ...chips);
  byId("statuses").hidden = view !== causeList;
  search.hidden = view !== causeList && view !== candidateList;
  try {
    const { line, content } = await view({ site, status: state.status, q: state.q, show: showBug, redraw: drawList });
    if (turn !== latestListRequest) return;
    if (byId("status").textContent !== line) setContent(byId("status"), line);
    setContent(byId("results"), ...content);
  } catch (error) {
    if (turn !== latestListRequest) return;
    drawn.list = "";
    setContent(byId("results"), make("p", "empty", capitalize(errorMessage(error))));
  }
}

/** @param {Site | undefined} site */
async function drawBug(site) {
  if (!isStale("bug", site?.name, site?.access, site?.revision, site?.activity, state.bug)) return;
  if (!site || !state.bug) return drawer.close();
  const wanted = drawn.bug;
  try {
    const content = await bugView(site, Number(state.bug), () => drawer.close());
    if (wanted !== drawn.bug) return;
    if (!drawer.firstChild) drawer.append(make("div", "sheet"));
    setContent(/** @type {HTMLElement} */ (drawer.firstChild), ...content);
    drawer.dataset.bug = state.bug;
    if (!drawer.open) drawer.showModal();
    // The button that was pressed may be gone.
    else if (document.activeElement === document.body) byFocusKey(drawer, "×")?.focus();
  } catch (error) {
    if (wanted !== drawn.bug) return;
    navigate({ bug: "" });
    showToast(capitalize(errorMessage(error)), "error");
  }
}

let latestSitesRequest = 0;

async function refresh() {
  const turn = ++latestSitesRequest;
  /** @type {{ sites: Site[] } | ApiError} */
  const answer = await get("api/sites").catch((error) => error);
  if (turn !== latestSitesRequest) return;
  const needsToken = answer instanceof ApiError && answer.status === 401;
  const isLost = answer instanceof Error && !needsToken;
  const wasAsked = !byId("login").hidden;
  byId("login").hidden = !needsToken;
  byId("offline").hidden = !isLost;
  byId("sign-out").hidden = needsToken || !hasToken();
  if (needsToken) {
    sites = [];
    setContent(byId("refused"), hasToken() && "That is not the token.");
    if (!wasAsked) byId("token").focus();
  } else if (answer instanceof Error) {
    if (!byId("offline").textContent) setContent(byId("offline"), `${capitalize(answer.message)} What you see may be out of date.`);
    // A daemon that starts again counts its revisions from zero.
    drawn.list = "";
    return;
  } else {
    setContent(byId("offline"));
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

afterTyping(search, 150, () => navigate({ q: search.value }));

drawer.addEventListener("click", (event) => event.target === drawer && drawer.close());
drawer.onclose = () => {
  if (drawer.open) return;
  forgetShownDiff();
  document.body.append(byId("toast"));
  // The list may have been drawn anew since the row that opened the bug had the focus.
  byFocusKey(byId("results"), openingRow)?.focus();
  if (state.bug === drawer.dataset.bug) navigate({ bug: "" });
};

byId("login").onsubmit = (event) => {
  event.preventDefault();
  storeToken(/** @type {HTMLInputElement} */ (byId("token")).value.trim());
  refresh();
};

byId("sign-out").onclick = () => {
  forgetToken();
  // Nothing that the token opened stays on the page.
  location.replace(location.pathname);
};

document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
byId("theme").onclick = () => localStorage.setItem(THEME_KEY, toggleTheme());

addEventListener("hashchange", () => {
  const signsIn = new URLSearchParams(location.hash.slice(1)).has("token");
  readAddress();
  if (byId("login").hidden && !signsIn) draw();
  else refresh();
});
addEventListener("changed", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
readAddress();
poll();
