// One bug: what is wrong, what can be done, the diff of its repair, the page as Chrome saw it, and its history.

import { actOnBug, actOnOccurrence, approveChanged, fixLink } from "./actions.js";
import { get, mayDecide, mayWrite, request, siteRoute } from "./api.js";
import { offerView } from "./candidates.js";
import { badge, button, capitalize, displayAddress, formatDateTime, isOpen, relativeTime, withCodeSpans } from "./components.js";
import { diffView } from "./diff.js";
import { count, linkTo, make, showMoreLabel } from "./shared.js";

/** @import { Bug, Occurrence, Offer, Site } from "./api.js" */
/** @import { Child } from "./shared.js" */

const OCCURRENCES_AT_A_TIME = 100;
/** Each offer that is shown costs the site a few requests. */
const MAX_OFFERS = 10;

/** The one screenshot that is in memory. */
const cachedScreenshot = { of: "", address: "" };

/** The first diff that the open bug had. The view follows the daemon, and must not swap a diff unnoticed. */
const firstShown = { bug: "", digest: "" };

export const forgetShownDiff = () => Object.assign(firstShown, { bug: "", digest: "" });

/** @param {Site} site @param {Bug} bug */
function hasDiffChanged(site, bug) {
  const name = `${site.name} ${bug.id}`;
  if (firstShown.bug !== name) Object.assign(firstShown, { bug: name, digest: "" });
  firstShown.digest ||= bug.digest ?? "";
  return Boolean(bug.digest) && bug.digest !== firstShown.digest;
}

/** @param {string} title @param {Child[]} children */
const section = (title, ...children) => make("section", "", make("h3", "", title), ...children);

/** @param {Site} site @param {number} id @param {() => void} close */
export async function bugView(site, id, close) {
  /** @type {{ bugs: Bug[] }} */
  const { bugs: [bug] } = await get(siteRoute(site, `bugs/${id}`));
  const title = Object.assign(make("h2", "", linkTo(bug.url ?? "", displayAddress(bug.page, site))), { id: "bug-title" });
  const about = make("p", "about", badge(bug.status), make("span", "", `#${bug.id}`), make("span", "rule", bug.rule), bug.lane && make("span", "", `${bug.lane} lane`));
  const leave = Object.assign(button("×", close, "close"), { ariaLabel: "Close", autofocus: true });
  const isChanged = hasDiffChanged(site, bug);
  const inReview = isChanged ? "This diff has changed since you opened the bug. Read it again." : `This diff is written once ${mayDecide(site) ? "you approve it" : "it is approved"}.`;
  const why = bug.status === "review" ? inReview : bug.reason;
  const until = bug.until && make("span", "", " Until ", formatDateTime(bug.until), ".");
  const notes = bug.notes.toReversed().map((note) => make("li", "", make("p", "", ...withCodeSpans(capitalize(note.text))), relativeTime(note.at)));
  return [
    make("div", "head", make("div", "", about, title), leave),
    why && make("p", `notice is-${bug.status}`, ...withCodeSpans(capitalize(why)), until),
    actionButtons(site, bug, isChanged),
    await offersSection(site, bug),
    bug.proposed_lines?.[0] && section(bug.status === "review" ? "Proposed repair" : "Approved repair", diffView(bug.proposed_lines)),
    bug.written_lines?.[0] && section("Written", diffView(bug.written_lines)),
    bug.screenshot && section("As Chrome saw it", await screenshotView(site, bug)),
    section(count(bug.occurrences.length, "occurrence"), ...occurrenceViews(site, bug, 0)),
    section("History", make("ol", "history", ...notes)),
  ];
}

/** @param {Site} site @param {Bug} bug */
async function offersSection(site, bug) {
  if (!bug.occurrences.some(({ candidates, removal }) => candidates.length > 0 || removal)) return false;
  /** @type {{ offers: Offer[], total: number }} */
  const { offers, total } = await get(siteRoute(site, "candidates", { id: bug.id, text: "false", limit: MAX_OFFERS }));
  const rest = total > offers.length && make("p", "blank", `${count(total - offers.length, "more link")} will follow as you decide these.`);
  return total > 0 && section("Candidates", make("ul", "rows", ...offers.map((offer) => offerView(site, offer))), rest);
}

/** @param {Site} site @param {Bug} bug @param {boolean} isDiffChanged */
function actionButtons(site, bug, isDiffChanged) {
  const approve = () => (isDiffChanged ? approveChanged(site, bug) : actOnBug(site, bug, "approve"));
  const edit = bug.edit && /^https?:/.test(bug.edit) && Object.assign(linkTo(bug.edit, "Open in the editor"), { className: "button" });
  const decisions = [
    bug.status === "review" && button(isDiffChanged ? "Approve…" : "Approve", approve, "button primary"),
    ["blocked", "waiting", "ignored"].includes(bug.status) && button("Retry", () => actOnBug(site, bug, "retry")),
    bug.undoable && mayWrite(site) && button("Undo…", () => actOnBug(site, bug, "undo")),
    isOpen(bug.status) && button("Ignore…", () => actOnBug(site, bug, "ignore")),
  ];
  return make("div", "buttons", ...(mayDecide(site) ? decisions : []), edit || (bug.edit && make("span", "rule", bug.edit)));
}

/** Shows some occurrences, and a button for the next. @param {Site} site @param {Bug} bug @param {number} from @returns {HTMLElement[]} */
function occurrenceViews(site, bug, from) {
  const end = from + OCCURRENCES_AT_A_TIME;
  const shown = bug.occurrences.slice(from, end).map((occurrence) => occurrenceView(site, bug, occurrence));
  if (end >= bug.occurrences.length) return shown;
  const more = button(showMoreLabel(bug.occurrences.length - end), () => more.replaceWith(...occurrenceViews(site, bug, end)), "more");
  return [...shown, more];
}

/** @param {Site} site @param {Bug} bug @param {Occurrence} occurrence */
function occurrenceView(site, bug, occurrence) {
  const { key, target, message, excerpt, line, column, fate } = occurrence;
  const what = make("p", "", target && make("b", "address", `${displayAddress(target, site)} `), message);
  const where = make("span", "position", fate === "open" ? line > 0 && `line ${line}:${column}` : fate);
  const canFix = target && site.fixable_rules.includes(bug.rule) && isOpen(bug.status) && fate !== "gone" && mayWrite(site);
  const fix = canFix && button("Give its right address…", () => fixLink(site, target), "link", `fix ${target}`);
  const canChoose = mayDecide(site) && bug.occurrences.length > 1 && fate !== "gone";
  const isSetAside = fate === "ignored" || fate === "undone";
  const ignore = canChoose && isOpen(bug.status) && fate !== "ignored" && button("Ignore this one…", () => actOnOccurrence(site, bug, occurrence, "ignore"), "link", `ignore ${key}`);
  const retry = canChoose && isSetAside && button("Retry this one", () => actOnOccurrence(site, bug, occurrence, "retry"), "link", `retry ${key}`);
  return make("div", "place", make("div", "where", what, where), excerpt && make("code", "excerpt", excerpt), make("div", "buttons", fix, ignore, retry));
}

/** @param {Site} site @param {Bug} bug */
async function screenshotView(site, bug) {
  const address = siteRoute(site, `bugs/${bug.id}/screenshot`);
  if (cachedScreenshot.of !== address) {
    // An image cannot send the token itself.
    const bytes = await (await request(address)).blob();
    URL.revokeObjectURL(cachedScreenshot.address);
    Object.assign(cachedScreenshot, { of: address, address: URL.createObjectURL(bytes) });
  }
  const image = Object.assign(make("img", "shot"), { src: cachedScreenshot.address, alt: `The page ${bug.page} in Chrome` });
  await image.decode().catch(() => {});
  return Object.assign(make("a", "", image), { href: cachedScreenshot.address, target: "_blank" });
}
