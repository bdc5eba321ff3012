// What the buttons do that decide on a thing to fix, or on the site. `approval.js` and `undo.js` have the others.

import { siteRoute } from "./api.js";
import { displayAddress } from "./components.js";
import { actNow, confirmAction } from "./outcome.js";
import { count } from "./shared.js";
import { postSignedIn } from "./sign-in.js";
import { sendUndo } from "./undo.js";
import { writeDelay } from "./wording.js";

/** @import { Occurrence, Offer, RunReport, Site } from "./api.js" */
/** @import { Outcome } from "./outcome.js" */
/**
 * What an action is for: a cause on every page, or with `bug` all or one of a page's occurrences.
 * @typedef {{ name: string, query: Record<string, string>, bug?: number }} Subject
 */

/** Gives the number of pages that the action reached. @param {Site} site @param {Subject} subject @param {"ignore" | "retry"} action @returns {Promise<number>} */
async function send(site, { query, bug }, action, reason = "") {
  const { changed = 1 } = await postSignedIn(siteRoute(site, bug ? `bugs/${bug}/${action}` : `bulk/${action}`, query), { reason });
  if (!changed) throw new Error("Nothing was changed, as this has been dealt with meanwhile.");
  return changed;
}

/** @param {Site} site @param {Subject} subject @param {string} reason @returns {Promise<Outcome>} */
async function sendIgnore(site, subject, reason) {
  const pages = await send(site, subject, "ignore", reason);
  return { text: `Ignored ${subject.name} on ${count(pages, "page")}.`, undo: () => sendStopIgnoring(site, subject) };
}

/** @param {Site} site @param {Subject} subject @returns {Promise<Outcome>} */
async function sendStopIgnoring(site, subject) {
  await send(site, subject.bug ? subject : { ...subject, query: { ...subject.query, status: "ignored" } }, "retry");
  return { text: `No longer ignored: ${subject.name}` };
}

/** @param {Site} site @param {Subject} subject */
export const ignore = (site, subject) => actNow(() => sendIgnore(site, subject, ""));

/** @param {Site} site @param {Subject} subject */
export const stopIgnoring = (site, subject) => actNow(() => sendStopIgnoring(site, subject));

/** @param {Site} site @param {Subject} subject */
export function ignoreWithNote(site, subject) {
  const about = `It is ignored on ${subject.bug ? "this page only" : "the pages that have it now"}. You will find it under Ignored, with your note.`;
  confirmAction({ title: `Ignore ${subject.name}?`, about, confirm: "Ignore", field: "Why (optional)" }, (reason) => sendIgnore(site, subject, reason));
}

/** @param {Site} site @param {Subject} subject */
export const tryAgain = (site, subject) =>
  actNow(async () => {
    const pages = await send(site, subject, "retry");
    return { text: `sitemend will try ${subject.name} again on ${count(pages, "page")}. ${writeDelay(site, pages)}`.trim() };
  });

/** Says what a run has made of a person's order for a link. @param {Site} site @param {RunReport} report @param {string} target @param {string} done @returns {Outcome} */
function describeRun(site, { run, bugs, changes, left, notices }, target, done) {
  /** @param {Occurrence} one */
  const isUnchanged = (one) => one.fate === "open" && (one.target === target || one.target?.split("#")[0] === target);
  const inReview = bugs.filter(({ status }) => status === "review").length;
  const unchanged = left + bugs.filter(({ status, occurrences }) => status !== "review" && occurrences.some(isUnchanged)).length;
  const isWritten = changes.some(({ state }) => state === "written");
  const parts = [
    isWritten && `${done} on ${count(Math.max(bugs.length + left - inReview - unchanged, 1), "page")}.`,
    inReview > 0 && `${count(inReview, "change")} now wait${inReview === 1 ? "s" : ""} for your approval.`,
    unchanged > 0 && `The link was not changed on ${count(unchanged, "page")}. Its entry in the list says why.`,
  ].filter(Boolean);
  if (!parts.length) throw new Error(["Nothing was changed.", ...notices].join("\n"));
  return { text: parts.join(" "), failed: unchanged > 0, undo: isWritten && run ? () => sendUndo(site, { run }) : undefined };
}

/** @param {Site} site @param {string} target */
export function giveAddress(site, target) {
  const when = site.mode === "review" ? "You approve each change before it is written." : "The changes are written at once.";
  const about = `Every link to ${displayAddress(target, site)} will lead there, also one with a query that names no other page. ${when}`;
  confirmAction({ title: "Where should the link lead?", about, confirm: "Change the links", field: "Path or address", required: true }, async (to) =>
    describeRun(site, await postSignedIn(siteRoute(site, "fix"), { target, to }), target, `Linked to ${displayAddress(to, site)}`),
  );
}

/** Writes the address that was shown, to the links that it was shown for. @param {Site} site @param {Offer} offer @param {string} url */
export const acceptCandidate = (site, { rule, cause, target, ids }, url) =>
  actNow(async () => describeRun(site, await postSignedIn(siteRoute(site, "accept", { rule, cause }), { url, ids }), target, `Linked to ${displayAddress(url, site)}`));

/** @param {Site} site @param {string} target */
export const removeLink = (site, target) =>
  actNow(async () => describeRun(site, await postSignedIn(siteRoute(site, "fix"), { target, unlink: true }), target, "Removed the link and kept its text"));

/** @param {Site} site */
export const requestSweep = (site) =>
  actNow(async () => {
    await postSignedIn(siteRoute(site, "sweep"));
    return { text: site.activity ? "A sweep follows this run." : "The sweep has begun." };
  });

/** @param {Site} site */
export function endOutage(site) {
  const about = "Say so only if the site is meant to be as it is now. What is missing then counts as gone for good.";
  confirmAction({ title: "End the outage?", about, confirm: "It is meant to be so" }, async () => {
    await postSignedIn(siteRoute(site, "outage/end"));
    return { text: "Sweeps and repairs go on." };
  });
}

/** @param {Site} site @param {number} id */
export function dismissSuggestion(site, id) {
  const about = "It comes back only if a new defect of this kind appears.";
  confirmAction({ title: "Dismiss this suggestion?", about, confirm: "Dismiss", field: "Why (optional)" }, async (reason) => {
    await postSignedIn(siteRoute(site, `proposals/${id}/close`), { reason });
    return { text: "The suggestion is dismissed." };
  });
}
