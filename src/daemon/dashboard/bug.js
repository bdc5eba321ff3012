// One page's defects of one kind: what can be done, the diff of the repair, the page as Chrome saw it, and its history.

import { giveAddress, ignoreWithNote, stopIgnoring, tryAgain } from "./actions.js";
import { get, mayDecide, mayWrite, request, siteRoute } from "./api.js";
import { approveBugButton, forgetShownDiff, hasDiffChanged } from "./approval.js";
import { offerView } from "./candidates.js";
import { badge, button, displayAddress, isOpen, relativeTime, withCodeSpans } from "./components.js";
import { diffView } from "./diff.js";
import { count, linkTo, make, showMoreLabel } from "./shared.js";
import { undoLatestOf } from "./undo.js";
import { capitalize, formatDateTime, plainMessage, plainNote, writeDelay } from "./wording.js";

/** @import { Bug, Occurrence, Offer, Site } from "./api.js" */
/** @import { Child } from "./shared.js" */

const OCCURRENCES_AT_A_TIME = 100;
/** Each offer that is shown costs the site a few requests. */
const MAX_OFFERS = 10;

/** The one screenshot that is in memory. */
const cachedScreenshot = { of: "", address: "" };

const FATE_LABELS = new Map([["written", "repaired, and not yet on the public page"], ["gone", "no longer there"], ["undone", "its repair was undone"]]);

/** The key under which the open bug's first diff is remembered. */
let openBug = "";

export const forgetOpenBug = () => forgetShownDiff(openBug);

/** @param {string} title @param {Child[]} children */
const section = (title, ...children) => make("section", "", make("h3", "", title), ...children);

/** @param {Site} site @param {number} id @param {() => void} close */
export async function bugView(site, id, close) {
  /** @type {{ bugs: Bug[] }} */
  const { bugs: [bug] } = await get(siteRoute(site, `bugs/${id}`));
  const title = Object.assign(make("h2", "", linkTo(bug.url ?? "", displayAddress(bug.page, site))), { id: "bug-title" });
  const about = make("p", "about", badge(bug.status), make("span", "rule", bug.rule), make("span", "", `#${bug.id}`));
  const leave = Object.assign(button("×", close, "close"), { ariaLabel: "Close", autofocus: true });
  openBug = `${site.name} bug ${bug.id}`;
  const isChanged = hasDiffChanged(openBug, bug.digest);
  const why = [plainMessage(bug.reason ?? ""), bug.status === "review" && reviewNotice(site, isChanged), bug.until && `It waits until ${formatDateTime(bug.until)}.`];
  const notice = why.filter(Boolean).join("\n");
  const notes = bug.notes.toReversed().map(({ text, at }) => plainNote(text) && make("li", "", make("p", "", ...withCodeSpans(plainNote(text))), relativeTime(at)));
  return [
    make("div", "head", make("div", "", about, title), leave),
    notice && make("p", `notice is-${bug.status}`, ...withCodeSpans(notice)),
    actionButtons(site, bug, isChanged),
    await offersSection(site, bug),
    bug.proposed_lines?.[0] && section(bug.status === "review" ? "The change that waits for approval" : "The approved change", diffView(bug.proposed_lines)),
    bug.written_lines?.[0] && section("What was changed", diffView(bug.written_lines)),
    bug.screenshot && section("As Chrome saw it", await screenshotView(site, bug)),
    section("Found on this page", ...occurrenceViews(site, bug, 0)),
    section("History", make("ol", "history", ...notes)),
  ];
}

/** @param {Site} site @param {boolean} isChanged */
function reviewNotice(site, isChanged) {
  if (isChanged) return "This change is not the one that you saw when you opened this page. Read it again.";
  return `This change waits for ${mayDecide(site) ? "your " : ""}approval. ${writeDelay(site, 1)}`.trim();
}

/** @param {Site} site @param {Bug} bug */
async function offersSection(site, bug) {
  if (!bug.occurrences.some(({ candidates, removal }) => candidates.length > 0 || removal)) return false;
  /** @type {{ offers: Offer[], total: number }} */
  const { offers, total } = await get(siteRoute(site, "candidates", { id: bug.id, text: "false", limit: MAX_OFFERS }));
  const rest = total > offers.length && make("p", "blank", `${count(total - offers.length, "more link")} will follow as you decide these.`);
  const rows = offers.map((offer) => make("li", "thing", make("p", "title", displayAddress(offer.target, site)), offerView(site, offer, false)));
  return total > 0 && section("Suggestions for this page", make("ul", "rows", ...rows), rest);
}

/** @param {Site} site @param {Bug} bug @param {boolean} isDiffChanged */
function actionButtons(site, bug, isDiffChanged) {
  const subject = { name: `all that ${bug.rule} found`, query: {}, bug: bug.id };
  const edit = bug.edit && /^https?:/.test(bug.edit) && Object.assign(linkTo(bug.edit, "Open in the editor"), { className: "button" });
  const decisions = [
    bug.status === "review" && approveBugButton(site, bug, isDiffChanged),
    ["blocked", "waiting"].includes(bug.status) && bug.lane !== "hold" && mayWrite(site) && button("Try again", () => tryAgain(site, subject)),
    bug.status === "ignored" && button("Stop ignoring", () => stopIgnoring(site, subject)),
    bug.undoable && mayWrite(site) && button("Undo…", () => undoLatestOf(site, bug)),
    isOpen(bug.status) && button(bug.occurrences.length > 1 ? "Ignore all on this page…" : "Ignore on this page…", () => ignoreWithNote(site, subject)),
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
  const { key, target, message, excerpt, line, fate, ignore_reason } = occurrence;
  const subject = { name: target ? displayAddress(target, site) : key, query: { key }, bug: bug.id };
  const what = make("p", "", target && make("b", "address", `${subject.name} `), capitalize(message));
  const where = make("span", "position", fate === "open" ? line > 0 && `line ${line}` : (FATE_LABELS.get(fate) ?? fate));
  const canFix = target && site.fixable_rules.includes(bug.rule) && isOpen(bug.status) && fate !== "gone" && mayWrite(site);
  const canChoose = mayDecide(site) && bug.occurrences.length > 1 && fate !== "gone";
  const buttons = [
    canFix && button("Give an address…", () => giveAddress(site, target), "link", `fix ${target}`),
    canChoose && isOpen(bug.status) && fate !== "ignored" && button("Ignore this one…", () => ignoreWithNote(site, subject), "link", `ignore ${key}`),
    canChoose && fate === "ignored" && button("Stop ignoring this one", () => stopIgnoring(site, subject), "link", `retry ${key}`),
    canChoose && fate === "undone" && button("Try this one again", () => tryAgain(site, subject), "link", `retry ${key}`),
  ];
  const note = ignore_reason && make("p", "quiet", `Note: ${ignore_reason}`);
  return make("div", "place", make("div", "where", what, where), excerpt && make("code", "excerpt", excerpt), note, make("div", "buttons", ...buttons));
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
