// Keeps the page in step with its address and with the daemon.

import { changeAddress, readAddress, state } from "./address.js";
import { ApiError, forgetToken, get, hasToken, storeToken } from "./api.js";
import { bugView, forgetOpenBug } from "./bug.js";
import { changeList } from "./changes.js";
import { choiceButton, errorMessage, setContent, showToast, shownRows, updateTimes } from "./components.js";
import { restoreFocus } from "./focus.js";
import { historyView } from "./history.js";
import { listenForKeys } from "./keys.js";
import { afterEachAction } from "./outcome.js";
import { allSitesView, siteLinks, siteView, unknownSiteView } from "./overview.js";
import { afterTyping, byId, make, toggleTheme } from "./shared.js";
import { thingList } from "./things.js";

/** @import { Site } from "./api.js" */

const POLL_MILLISECONDS = 2500;
const THEME_KEY = "sitemend-theme";
const VIEWS = [
  { name: "", label: "Things to fix", list: thingList },
  { name: "changes", label: "Changes", list: changeList },
  { name: "history", label: "History", list: historyView },
];

const search = /** @type {HTMLInputElement} */ (byId("search"));
const drawer = /** @type {HTMLDialogElement} */ (byId("bug"));
/** What each part of the page was last drawn from. */
const drawn = { overview: "", choice: "", list: "", bug: "" };
/** @type {Site[]} */
let sites = [];

const currentSite = () => (sites.length === 1 && !state.site ? sites[0] : sites.find((site) => site.name === state.site));

/** Whether `part` is out of date. It counts as drawn from here on. @param {keyof drawn} part @param {unknown[]} sources */
function isStale(part, ...sources) {
  const before = drawn[part];
  drawn[part] = JSON.stringify(sources);
  return drawn[part] !== before;
}

/** @param {Partial<typeof state>} change */
function navigate(change) {
  changeAddress(change);
  draw();
}

/** The drawing of the list that began last. */
let listDrawing = Promise.resolve();

function draw() {
  const site = currentSite();
  document.title = site ? `${site.name} · sitemend` : "sitemend";
  byId("work").hidden = !site;
  const shown = sites.map((one) => (site && one !== site ? [one.name, one.health] : { ...one, revision: 0 }));
  if (isStale("overview", shown, state.site)) {
    setContent(byId("sites"), ...siteLinks(sites, site));
    setContent(byId("overview"), ...(site ? siteView(site) : !sites.length ? [] : state.site ? unknownSiteView(sites) : allSitesView(sites)));
  }
  if (isStale("choice", site?.name, state.view, state.group, state.q)) shownRows.clear();
  // The buttons say what the daily limit and a failed sweep will hold back.
  const bearsOnButtons = site && [site.access, site.mode, site.health, site.repairs, site.troubles.sweep];
  if (site && isStale("list", drawn.choice, site.revision, site.trend.at(-1), bearsOnButtons)) listDrawing = drawList();
  if (isStale("bug", site?.name, site?.revision, site?.activity, bearsOnButtons, state.bug)) drawBug(site);
}

let latestListRequest = 0;

async function drawList() {
  const [site, turn] = [currentSite(), ++latestListRequest];
  if (!site) return;
  const view = VIEWS.find(({ name }) => name === state.view) ?? VIEWS[0];
  setContent(byId("views"), ...VIEWS.map((one) => choiceButton(one.label, false, one === view, () => navigate({ view: one.name }))));
  search.hidden = view.list === historyView;
  try {
    const { line, content, chips = [], beside = [] } = await view.list({ site, group: state.group, q: state.q, open: navigate, redraw: drawList });
    if (turn !== latestListRequest) return;
    if (byId("status").textContent !== line) setContent(byId("status"), line);
    setContent(byId("groups"), ...chips);
    setContent(byId("results"), ...content);
    setContent(byId("beside"), ...beside);
  } catch (error) {
    if (turn !== latestListRequest) return;
    drawn.list = "";
    setContent(byId("results"), make("p", "empty", errorMessage(error)));
  }
}

/** @param {Site | undefined} site */
async function drawBug(site) {
  if (!site || !state.bug) return drawer.close();
  const wanted = drawn.bug;
  try {
    const content = await bugView(site, Number(state.bug), () => drawer.close());
    if (wanted !== drawn.bug) return;
    if (!drawer.firstChild) drawer.append(make("div", "sheet"));
    setContent(/** @type {HTMLElement} */ (drawer.firstChild), ...content);
    drawer.dataset.bug = state.bug;
    if (!drawer.open) drawer.showModal();
    restoreFocus();
  } catch (error) {
    if (wanted !== drawn.bug) return;
    navigate({ bug: "" });
    showToast(errorMessage(error), "error");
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
    forgetToken();
    if (!wasAsked) byId("token").focus();
  } else if (answer instanceof Error) {
    if (!byId("offline").textContent) setContent(byId("offline"), `${errorMessage(answer)} What you see may be out of date.`);
    // A daemon that starts again counts its revisions from zero.
    drawn.list = "";
    return;
  } else {
    setContent(byId("offline"));
    sites = answer.sites;
  }
  draw();
  updateTimes();
  await listDrawing;
}

async function poll() {
  if (!document.hidden && byId("login").hidden) await refresh();
  setTimeout(poll, POLL_MILLISECONDS);
}

function followAddress() {
  const signsIn = readAddress();
  search.value = state.q;
  if (signsIn) refresh();
  else draw();
}

afterTyping(search, 150, () => navigate({ q: search.value }));

drawer.addEventListener("click", (event) => event.target === drawer && drawer.close());
drawer.onclose = () => {
  if (drawer.open) return;
  forgetOpenBug();
  document.body.append(byId("toast"));
  if (state.bug === drawer.dataset.bug) navigate({ bug: "" });
};

byId("login").onsubmit = (event) => {
  event.preventDefault();
  const field = /** @type {HTMLInputElement} */ (byId("token"));
  storeToken(field.value.trim());
  field.value = "";
  refresh();
};

byId("sign-out").onclick = () => {
  forgetToken();
  // Nothing that the token opened stays on the page.
  location.replace(location.pathname);
};

document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
byId("theme").onclick = () => localStorage.setItem(THEME_KEY, toggleTheme());

addEventListener("hashchange", followAddress);
// Back may bring a page out of the browser's memory that was left by signing out.
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.addEventListener("visibilitychange", () => document.hidden || !byId("login").hidden || refresh());
afterEachAction(refresh);
listenForKeys();
readAddress();
search.value = state.q;
poll();
