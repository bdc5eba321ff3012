// How the sites stand: all of them at a glance, or one with its numbers, its sweep and its troubles.

import { endOutage, requestSweep } from "./actions.js";
import { mayDecide } from "./api.js";
import { sparkline } from "./chart.js";
import { button, relativeTime, withCodeSpans } from "./components.js";
import { withFocusKey } from "./focus.js";
import { count, formatNumber, linkTo, make } from "./shared.js";
import { capitalize, needDecision, plainMessage, thingsToFix, writeDelay } from "./wording.js";

/** @import { Progress, Site } from "./api.js" */

const MODES = { detect: "sitemend only checks this site, and never writes to it.", review: "Each change waits for your approval.", heal: "" };
const ERROR_TITLES = {
  sweep: "The last sweep failed",
  heal: "Repairs could not run",
  config: "The config could not be reloaded",
  ledger: "sitemend's records of this site cannot be read",
};

/** @param {Site} site */
const addressOf = (site) => `#${new URLSearchParams({ site: site.name })}`;

/** @param {Site} site */
const hostOf = (site) => site.url.replace(/^https?:\/\/|\/$/g, "");

/** @param {Site} site @returns {[tone: string, words: string]} */
function health(site) {
  if (site.troubles.ledger) return ["error", "Records cannot be read"];
  if (site.health === "failing") return ["error", site.troubles.sweep ? "Sweeps are failing" : site.outage ? "Outage" : "Repairs are failing"];
  if (site.health === "unknown") return ["idle", "Not swept yet"];
  if (site.health === "clean") return ["good", "Nothing to fix"];
  const { total, need_decision } = site.things_to_fix;
  return ["warning", need_decision && site.mode !== "detect" ? needDecision(need_decision) : thingsToFix(total)];
}

/** A failed sweep is never passed off as the last one. @param {Site} site */
function sweepTimes({ last_sweep, next_sweep, troubles, activity }) {
  const pages = last_sweep && count(last_sweep.summary.pages, "page");
  const last = last_sweep && make("span", "", troubles.sweep ? `The last good sweep read ${pages} ` : `Swept ${pages} `, relativeTime(last_sweep.ended));
  const isDue = activity !== "sweeping" && next_sweep && Date.parse(next_sweep) > Date.now();
  const next = isDue && make("span", "", troubles.sweep ? "Next try " : "Next sweep ", relativeTime(next_sweep));
  return [last, next, activity === "healing" && make("span", "working", "Repairing now")];
}

/** @param {Progress | null} progress */
function progressWords(progress) {
  if (!progress?.pages) return "The sweep is starting.";
  const { pages, things_to_fix, seconds_left } = progress;
  const found = things_to_fix ? `about ${thingsToFix(things_to_fix)}` : "nothing to fix";
  const minutes = Math.round((seconds_left ?? 0) / 60);
  const time = minutes >= 120 ? count(Math.round(minutes / 60), "hour") : count(minutes, "minute");
  const left = seconds_left === null ? "Checking the last links." : minutes ? `About ${time} left.` : "Less than a minute left.";
  return `Sweeping: ${count(pages, "page")} read, ${found} so far. ${left}`;
}

/** @param {Site} site */
const progressView = (site) => site.activity === "sweeping" && make("p", "progress working", progressWords(site.progress));

/** @param {Site[]} sites @param {Site | undefined} current */
export const siteLinks = (sites, current) =>
  (sites.length > 1 && current ? sites : []).map((site) => {
    const [tone, words] = health(site);
    const link = withFocusKey(site.name, make("a", `key ${tone}`, site.name));
    return Object.assign(link, { href: addressOf(site), title: words, ariaCurrent: site === current ? "page" : null });
  });

/** @param {Site} site */
function headline(site) {
  const { total } = site.things_to_fix;
  if (total) return [make("b", "", thingsToFix(total)), ` on ${count(site.pages_to_fix, "page")}`];
  // A site that could not be read is never called clean.
  return [make("b", "", health(site)[1])];
}

/** @param {Site[]} sites */
export function allSitesView(sites) {
  const card = (/** @type {Site} */ site) => {
    const link = Object.assign(withFocusKey(site.name, make("a", "", site.name)), { href: addressOf(site) });
    const [tone, words] = health(site);
    const addsToHeadline = site.things_to_fix.total > 0 && words !== thingsToFix(site.things_to_fix.total);
    const head = make("div", "", make("h2", "", link), make("p", "line", hostOf(site)));
    const standing = make("div", "", make("p", "headline", ...headline(site)), addsToHeadline && make("p", `key ${tone}`, words));
    return make("li", "card", head, standing, sparkline(site.trend), make("p", "line", ...sweepTimes(site)), progressView(site));
  };
  const total = sites.reduce((sum, site) => sum + site.things_to_fix.total, 0);
  const failing = sites.filter((site) => site.health === "failing").length;
  const line = [thingsToFix(total), ...(failing ? [`${count(failing, "site")} failing`] : [])].join(", ");
  return [make("h1", "", count(sites.length, "site")), make("p", "verdict", line), make("ul", "cards", ...sites.map(card))];
}

/** @param {Site[]} sites */
export function unknownSiteView(sites) {
  const way = Object.assign(make("a", "", sites.length === 1 ? `Open ${sites[0].name}` : "See all sites"), { href: "#" });
  return [make("h1", "", "There is no such site"), make("p", "verdict", "This address names a site that was renamed or removed, or that your token does not open. ", way)];
}

/** @param {Site} site @param {NonNullable<Site["outage"]>} outage */
function outageNotice(site, { reason, died, were_alive }) {
  const what = reason
    ? `${capitalize(reason)}. Sweeps fail until that is over. `
    : `${formatNumber(died)} of ${count(were_alive, "link")} died at once, so dead links are not being repaired. `;
  return make("p", "notice error", make("b", "", "This looks like an outage. "), what, mayDecide(site) && button("End the outage…", () => endOutage(site), "link"));
}

/** @param {Site} site */
function notices(site) {
  const troubles = Object.entries(site.troubles).map(([step, why]) =>
    make("p", "notice error", make("b", "", `${ERROR_TITLES[/** @type {keyof ERROR_TITLES} */ (step)]}. `), ...withCodeSpans(plainMessage(why))),
  );
  const isCapped = site.mode !== "detect" && !site.troubles.sweep && site.bugs.todo > 0 && site.repairs.today >= site.repairs.cap;
  const others = [isCapped ? writeDelay(site, 1) : "", ...(site.last_sweep?.audit_notices ?? []).map(plainMessage)].filter(Boolean);
  return [...troubles, site.outage && outageNotice(site, site.outage), ...others.map((text) => make("p", "notice", ...withCodeSpans(text)))];
}

/** Says who deals with the things to fix. @param {Site} site */
function shares({ things_to_fix: { total, need_decision }, mode }) {
  const rest = total - need_decision;
  const parts = [need_decision > 0 && `${!rest && total > 1 ? "All " : ""}${needDecision(need_decision)}.`, rest > 0 && `sitemend will repair ${need_decision ? "the other " : rest > 1 ? "all " : ""}${formatNumber(rest)}.`];
  return [...(mode === "detect" ? [] : parts), MODES[mode]].filter(Boolean).join(" ");
}

/** @param {Site} site */
export function siteView(site) {
  const sweep = mayDecide(site) ? button("Sweep now", () => requestSweep(site)) : make("span", "badge idle", "Read-only");
  const unverified = site.last_sweep?.unverified && make("span", "", `${count(site.last_sweep.unverified, "link")} could not be checked`);
  return [
    make("div", "head", make("h1", "", site.name === "sitemend" ? new URL(site.url).host : site.name), sweep),
    make("p", "line lead", linkTo(site.url, hostOf(site)), ...sweepTimes(site), unverified || false),
    make("div", "standing", make("p", "headline", ...headline(site)), make("p", "verdict", shares(site))),
    progressView(site),
    ...notices(site),
  ];
}
