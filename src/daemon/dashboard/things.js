// The work list: each thing to fix once, with what can be done about it. The daemon groups, orders and pages it.

import { giveAddress, ignore, ignoreWithNote, removeLink, stopIgnoring, tryAgain } from "./actions.js";
import { get, mayDecide, mayWrite, siteRoute } from "./api.js";
import { approvalOf } from "./approval.js";
import { offerView } from "./candidates.js";
import { latestChanges } from "./changes.js";
import { button, causeName, choiceButton, displayAddress, listItem, rowList, showMoreButton, shownRows, withCodeSpans, withShortcut } from "./components.js";
import { withFocusKey } from "./focus.js";
import { count, formatNumber, linkTo, make } from "./shared.js";
import { capitalize, formatDateTime, needDecision, plainMessage, thingsToFix } from "./wording.js";

/** @import { Group, Site, Thing, ThingPage } from "./api.js" */
/** @import { ListContext, Listing } from "./components.js" */

/** Each candidate that is shown costs the site a few requests. */
const THINGS_AT_A_TIME = 10;
const PAGES_AT_A_TIME = 50;
/** The API gives no more at a time. */
const MAX_ROWS = 1000;

/** @type {Record<Group, { label: string, line: (number: number) => string, none: string }>} */
const GROUPS = {
  open: { label: "Things to fix", line: (number) => `${thingsToFix(number)}, on the most-linked pages first.`, none: "There is nothing to fix." },
  decide: { label: "Your decision", line: (number) => `${needDecision(number)}, on the most-linked pages first.`, none: "Nothing needs your decision." },
  repair: { label: "sitemend will repair", line: (number) => `sitemend will repair ${count(number, "thing")}, or ask you if it cannot.`, none: "sitemend has nothing left to repair." },
  ignored: { label: "Ignored", line: (number) => `You have ignored ${count(number, "thing")}.`, none: "You have ignored nothing." },
};

/** Where sitemend only finds, all that is open is left to a person. @param {Site} site @returns {Group[]} */
const groupsOf = (site) => (site.mode === "detect" ? ["open", "ignored"] : ["decide", "repair", "ignored"]);

/** @param {ListContext} context @returns {Promise<Listing>} */
export async function thingList(context) {
  const { site, q } = context;
  const group = groupsOf(site).find((one) => one === context.group) ?? groupsOf(site)[0];
  /** @type {[{ things: Thing[], total: number, groups: Record<Group, number> }, Listing["beside"]]} */
  const [{ things, total, groups }, beside] = await Promise.all([
    get(siteRoute(site, "things-to-fix", { group, q, limit: shownRows.get("things") ?? THINGS_AT_A_TIME })),
    latestChanges(context),
  ]);
  const rows = await Promise.all(things.map((thing) => thingView(context, group, thing)));
  const more = showMoreButton(context, "things", { shown: things.length, total, step: THINGS_AT_A_TIME, most: MAX_ROWS });
  return {
    chips: groupsOf(site).map((one) => choiceButton(GROUPS[one].label, groups[one], one === group, () => context.open({ group: one }))),
    line: total ? GROUPS[group].line(total) : "",
    content: [rowList(rows, ...(total ? [] : await emptyList(context, group, groups))), more],
    beside,
  };
}

/** @param {ListContext} context @param {Group} group @param {Record<Group, number>} sizes */
async function emptyList({ site, q, open }, group, sizes) {
  const isUnswept = site.health === "unknown" || (site.health === "failing" && !site.last_sweep && !site.open);
  if (!q) return [make("p", "", isUnswept ? "No sweep has gone through the site yet." : GROUPS[group].none)];
  /** @type {{ total: number }} */
  const { total: changes } = await get(siteRoute(site, "changes", { q, limit: 0 }));
  /** @param {number} number @param {string} label @param {Record<string, string>} place */
  const show = (number, label, place) => number > 0 && button(`Show ${formatNumber(number)} under “${label}”`, () => open(place));
  const elsewhere = [...groupsOf(site).map((other) => show(sizes[other], GROUPS[other].label, { group: other })), show(changes, "Changes", { view: "changes" })];
  if (!elsewhere.some(Boolean)) return [make("p", "", "Nothing matches your search, not even among what was ignored or changed.")];
  return [make("p", "", `Nothing under “${GROUPS[group].label}” matches your search.`), make("div", "buttons", ...elsewhere)];
}

/** @param {ListContext} context @param {Group} group @param {Thing} thing */
async function thingView(context, group, thing) {
  const { site } = context;
  const key = `thing ${thing.rule} ${thing.cause}`;
  const approval = thing.statuses.review && group !== "repair" ? await approvalOf(site, thing, key) : undefined;
  const title = make("h2", "title", thing.target ? displayAddress(thing.target, site) : capitalize(thing.message || thing.rule));
  const reach = thing.page_count > 1 && make("b", "", `on ${count(thing.page_count, "page")}`);
  const about = make("p", "about", thing.target && make("span", "", capitalize(thing.message)), make("span", "rule", thing.rule), reach);
  const [first] = thing.pages;
  // A proven address needs no accepting: its changes are on their way to approval.
  const offers = thing.offers.filter(({ candidates }) => !(approval && candidates[0]?.proven));
  const showsExcerpt = !approval?.view.firstChild && !offers.length && first.excerpt;
  return listItem(
    key,
    "thing",
    make("div", "", title, about),
    reasonView(group, thing),
    showsExcerpt && make("code", "excerpt", first.excerpt),
    approval?.view,
    ...offers.map((offer, index) => offerView(site, offer, !approval && index === 0)),
    await pageList(context, group, thing, key),
    make("div", "buttons", approval?.button, ...(mayDecide(site) ? decisionButtons(site, group, thing, key) : [])),
  );
}

/** Says why it is where it is, by the page that needs a person if there is one. @param {Group} group @param {Thing} thing */
function reasonView(group, { pages, message, offers }) {
  const page = pages.find((one) => one.needs_decision) ?? pages[0];
  if (group === "ignored") return make("p", "reason", page.reason ? `Note: ${page.reason}` : "It was ignored without a note.");
  if (page.undone) return make("p", "reason", "Its repair was undone. sitemend leaves it until you press “Try again”.");
  const until = !page.needs_decision && page.status === "waiting" && page.until && ` The wait ends by ${formatDateTime(page.until)}.`;
  const told = page.reason ?? "";
  // The entry's title has the message already, and its candidates have their addresses.
  const reason = plainMessage(told.startsWith(message) && /^(\.|$)/.test(told.slice(message.length)) ? told.slice(message.length + 1).trim() : told);
  const addresses = offers.flatMap(({ candidates }) => candidates.map(({ url }) => new URL(url).pathname));
  const isSaidElsewhere = reason.startsWith("It may ") && addresses.some((address) => reason.includes(address));
  return reason && !isSaidElsewhere && make("p", "reason", ...withCodeSpans(reason), until);
}

/** @param {ListContext} context @param {Group} group @param {Thing} thing @param {string} key */
async function pageList(context, group, thing, key) {
  const { site, q } = context;
  const wanted = shownRows.get(key);
  /** @type {{ things: Thing[] } | undefined} */
  const longer = wanted ? await get(siteRoute(site, "things-to-fix", { group, q, rule: thing.rule, cause: thing.cause, pages: wanted })) : undefined;
  const { pages } = longer?.things[0] ?? thing;
  /** @param {ThingPage} page */
  const row = ({ id, page, inbound_links, edit }) => {
    const open = button(displayAddress(page, site), () => context.open({ bug: `${id}` }), "link address", `bug ${id} ${key}`);
    const editor = mayDecide(site) && edit && /^https?:/.test(edit) && withFocusKey(`edit ${id} ${key}`, linkTo(edit, "Open in the editor"));
    return make("li", "", open, inbound_links !== null && make("span", "number", `linked from ${count(inbound_links, "page")}`), editor);
  };
  const more = showMoreButton(context, key, { shown: pages.length, total: thing.page_count, step: PAGES_AT_A_TIME, most: MAX_ROWS });
  return Object.assign(make("ul", "pages", ...pages.map(row), more && make("li", "", more)), { ariaLabel: "Pages" });
}

/** Offers only what can be done with this thing. @param {Site} site @param {Group} group @param {Thing} thing @param {string} key */
function decisionButtons(site, group, thing, key) {
  const { rule, cause, target, statuses, pages, offers } = thing;
  const subject = { name: causeName(cause, site), query: { rule, cause } };
  /** @param {string} letter @param {string} label @param {() => unknown} act */
  const action = (letter, label, act, style = "button") => withShortcut(letter, button(label, act, style, `${letter} ${key}`));
  if (group === "ignored") return [action("t", "Stop ignoring", () => stopIgnoring(site, subject))];
  const link = mayWrite(site) && (site.fixable_rules.includes(rule) || offers.length > 0) && target;
  const isRemovalBest = offers.length > 0 && offers.every(({ removal, candidates }) => removal && !candidates.length);
  const isUndone = pages.some((page) => page.undone);
  const isStuck = thing.repairable && !offers.length && (Boolean(statuses.blocked) || pages.some((page) => page.needs_decision && page.status === "waiting"));
  return [
    mayWrite(site) && isUndone && action("t", "Try again", () => tryAgain(site, subject)),
    link && site.fixable_rules.includes(rule) && action("g", "Give an address…", () => giveAddress(site, link)),
    link && thing.removable && action("r", "Remove the link", () => removeLink(site, link), isRemovalBest ? "button primary" : "button"),
    action("i", "Ignore", () => ignore(site, subject)),
    action("n", "Ignore with a note…", () => ignoreWithNote(site, subject), "link"),
    mayWrite(site) && !isUndone && isStuck && action("t", "Try again", () => tryAgain(site, subject), "link"),
  ];
}
