// How the sites stand: all of them at a glance, or one with its chart.

import { endOutage, requestSweep } from "./actions.js";
import { mayDecide } from "./api.js";
import { chart, sparkline } from "./chart.js";
import { STATUS_LABELS, button, capitalize, relativeTime, withCodeSpans, withFocusKey } from "./components.js";
import { count, formatNumber, linkTo, make } from "./shared.js";

/** @import { Site, Status } from "./api.js" */

const MODES = { detect: "Finds only, and never writes", review: "Writes what you approve", heal: "Heals what it can prove" };
const ERROR_TITLES = {
  sweep: "The last sweep failed",
  heal: "The healer could not run",
  config: "The config could not be reloaded",
  ledger: "The ledger cannot be read",
};

/** @param {Site} site */
const bugsNeedingPerson = (site) => site.bugs.review + site.bugs.blocked;

/** @param {Site} site */
const addressOf = (site) => `#${new URLSearchParams({ site: site.name })}`;

/** @param {Site} site */
const hostOf = (site) => site.url.replace(/^https?:\/\/|\/$/g, "");

/** @param {Site} site @returns {[tone: string, words: string]} */
function health(site) {
  if (site.troubles.ledger) return ["error", "The ledger is failing"];
  if (site.health === "failing") return ["error", site.troubles.sweep ? "Sweeps are failing" : site.outage ? "Outage" : "Healing is failing"];
  if (site.health === "unknown") return ["idle", "Not swept yet"];
  if (site.health === "clean") return ["good", "No open bugs"];
  const waiting = bugsNeedingPerson(site);
  return ["warning", waiting ? `${count(waiting, "bug")} need${waiting === 1 ? "s" : ""} you` : count(site.open, "open bug")];
}

/** @param {Site} site */
function healthLabel(site) {
  const [tone, words] = health(site);
  return make("span", `key ${tone}`, words);
}

/** @param {Site} site */
function sweepTimes(site) {
  if (site.activity) return [make("span", "working", site.activity === "sweeping" ? "Sweeping now" : "Healing now")];
  const next = site.next_sweep && Date.parse(site.next_sweep) > Date.now() && make("span", "", "Next sweep ", relativeTime(site.next_sweep));
  return [site.last_sweep && make("span", "", "Swept ", relativeTime(site.last_sweep.ended)), next];
}

/** @param {[label: string, value: number][]} pairs */
const numberList = (pairs) =>
  make("dl", "figures", ...pairs.map(([label, value]) => make("div", "", make("dt", "", label), make("dd", "", formatNumber(value)))));

/** @param {Site[]} sites @param {Site | undefined} current */
export const siteLinks = (sites, current) =>
  (sites.length > 1 && current ? sites : []).map((site) => {
    const [tone, words] = health(site);
    const link = withFocusKey(site.name, make("a", `key ${tone}`, site.name));
    return Object.assign(link, { href: addressOf(site), title: words, ariaCurrent: site === current ? "page" : null });
  });

/** @param {Site[]} sites */
export function allSitesView(sites) {
  const card = (/** @type {Site} */ site) => {
    const link = Object.assign(withFocusKey(site.name, make("a", "", site.name)), { href: addressOf(site) });
    const head = make("div", "", make("div", "head", make("h2", "", link), healthLabel(site)), make("p", "line", hostOf(site)));
    const numbers = numberList([["open", site.open], ["healed", site.bugs.healed], ["pages", site.last_sweep?.summary.pages ?? 0]]);
    return make("li", "card", head, numbers, sparkline(site.trend), make("p", "line", ...sweepTimes(site)));
  };
  const open = sites.reduce((sum, site) => sum + site.open, 0);
  const failing = sites.filter((site) => site.health === "failing").length;
  const line = [count(open, "open bug"), ...(failing ? [`${count(failing, "site")} failing`] : [])].join(", ");
  return [make("h1", "", count(sites.length, "site")), make("p", "verdict", line), make("ul", "cards", ...sites.map(card))];
}

/** @param {Site} site @param {NonNullable<Site["outage"]>} outage */
function outageNotice(site, { reason, died, were_alive }) {
  const what = reason
    ? `${capitalize(reason)}. Sweeps fail until that is over. `
    : `${formatNumber(died)} of ${count(were_alive, "target")} died at once, so dead-link repairs have stopped. `;
  return make("p", "notice error", make("b", "", "This looks like an outage. "), what, mayDecide(site) && button("End it…", () => endOutage(site), "link"));
}

/** @param {Site} site */
function notices(site) {
  const troubles = Object.entries(site.troubles).map(([step, why]) =>
    make("p", "notice error", make("b", "", `${ERROR_TITLES[/** @type {keyof ERROR_TITLES} */ (step)]}. `), ...withCodeSpans(capitalize(why))),
  );
  const outage = site.outage && outageNotice(site, site.outage);
  const isCapped = site.mode !== "detect" && site.bugs.todo > 0 && site.repairs.today >= site.repairs.cap;
  const capped = isCapped && make("p", "notice", `The day's cap of ${count(site.repairs.cap, "repair")} is reached. The backlog waits.`);
  const others = site.last_sweep?.audit_notices ?? [];
  return [...troubles, outage, capped, ...others.map((text) => make("p", "notice", ...withCodeSpans(text)))];
}

/** @param {Site} site */
function statusBar(site) {
  const statuses = /** @type {Status[]} */ (Object.keys(STATUS_LABELS)).filter((status) => site.bugs[status] > 0);
  const parts = statuses.map((status) => {
    const part = Object.assign(make("span", `is-${status}`), { title: `${formatNumber(site.bugs[status])} ${STATUS_LABELS[status]}` });
    part.style.flexGrow = `${site.bugs[status]}`;
    return part;
  });
  return Object.assign(make("div", "shares", ...parts), { role: "img", ariaLabel: parts.map((part) => part.title).join(", ") || "No bugs" });
}

/** @param {Site} site */
export function siteView(site) {
  const { summary, unverified } = site.last_sweep ?? { summary: { pages: 0, links: 0 }, unverified: 0 };
  const numbers = numberList([
    ["open", site.open],
    ["need you", bugsNeedingPerson(site)],
    ["healed", site.bugs.healed],
    ["pages", summary.pages],
    ["links", summary.links],
    ["unverified", unverified],
  ]);
  const sweep = mayDecide(site) ? button("Sweep now", () => requestSweep(site), "button primary") : make("span", "badge idle", "Read-only");
  const settings = make("p", "line", make("span", "", MODES[site.mode]), make("code", "", site.schedule));
  return [
    make("div", "head", make("h1", "", site.name), sweep),
    make("p", "line lead", healthLabel(site), linkTo(site.url, hostOf(site)), ...sweepTimes(site)),
    ...notices(site),
    make(
      "div",
      "overview",
      make("section", "card standing", make("h2", "", "Health"), numbers, statusBar(site), settings),
      make("section", "card trend", make("h2", "", "Open bugs"), chart(site.trend)),
    ),
  ];
}
