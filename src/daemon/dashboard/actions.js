// What the buttons do. Each ends by asking the page to read the daemon again.

import { get, siteRoute } from "./api.js";
import { button, capitalize, displayAddress, errorMessage, setContent, showToast } from "./components.js";
import { diffView } from "./diff.js";
import { byId, count, make } from "./shared.js";
import { postSignedIn } from "./sign-in.js";

/** @import { Approval, Bug, Cause, Occurrence, Offer, Query, Site } from "./api.js" */
/** @typedef {"approve" | "ignore" | "retry" | "undo"} Action */

/** So many diffs are shown, and approved, at a time. */
const MAX_DIFFS = 200;
const DONE_LABELS = { approve: "Approved", ignore: "Ignored", retry: "Back in the pool", undo: "Undone" };

/** @param {string} text @param {"good" | "error"} [tone] */
function finishAction(text, tone) {
  showToast(text, tone);
  dispatchEvent(new Event("changed"));
}

/**
 * Asks before acting. If `act` fails, the question stays open with the reason.
 * @param {{ title: string, about: string, confirm: string, field?: string, required?: boolean, details?: HTMLElement }} question
 * @param {(answer: string) => Promise<[string, ("good" | "error")?]>} act
 */
function confirmAction({ title, about, confirm, field, required = false, details }, act) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
  const input = Object.assign(make("input", ""), { required, autocomplete: "off", spellcheck: !required });
  const refusal = Object.assign(make("p", "error said"), { role: "alert" });
  const submit = make("button", "button primary", confirm);
  const heading = Object.assign(make("h2", "", title), { id: "question-title" });
  const buttons = make("div", "buttons", button("Cancel", () => dialog.close()), submit);
  const form = make("form", "", heading, make("p", "", about), details, field && make("label", "", field, input), refusal, buttons);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    try {
      const outcome = await act(input.value.trim());
      dialog.close();
      finishAction(...outcome);
    } catch (error) {
      setContent(refusal, capitalize(errorMessage(error)));
    }
    submit.ariaBusy = null;
  };
  document.body.append(byId("toast"));
  dialog.classList.toggle("wide", Boolean(details));
  setContent(dialog, form);
  dialog.showModal();
}

/** @param {Site} site @param {Bug} bug @param {Action} action */
export async function actOnBug(site, bug, action) {
  /** @param {string} reason @returns {Promise<[string]>} */
  const send = async (reason) => {
    await postSignedIn(siteRoute(site, `bugs/${bug.id}/${action}`), action === "approve" ? { digest: bug.digest } : { reason });
    return [`${DONE_LABELS[action]}: bug ${bug.id}.`];
  };
  if (action === "ignore") {
    const open = bug.occurrences.filter(({ fate }) => fate !== "gone" && fate !== "ignored").length;
    const about = `It closes ${open > 1 ? `with all its ${count(open, "occurrence")}` : "as it is"}. A new occurrence on the page reopens it.`;
    confirmAction({ title: `Ignore bug ${bug.id}?`, about, confirm: "Ignore", field: "Why (optional)" }, send);
  } else if (action === "undo") {
    const about = "The text goes back to what it was, unless someone has edited it since. It is not repaired again until you retry it.";
    confirmAction({ title: `Undo the repair of ${displayAddress(bug.page, site)}?`, about, confirm: "Undo" }, send);
  } else {
    finishAction(...(await send("")));
  }
}

/** @param {Site} site @param {Bug} bug @param {Occurrence} occurrence @param {"ignore" | "retry"} action */
export async function actOnOccurrence(site, bug, { key, target }, action) {
  const name = target ? displayAddress(target, site) : key;
  /** @param {string} reason @returns {Promise<[string]>} */
  const send = async (reason) => {
    await postSignedIn(siteRoute(site, `bugs/${bug.id}/${action}`) + new URLSearchParams({ key }), { reason });
    return [`${DONE_LABELS[action]}: ${name}.`];
  };
  if (action === "retry") return finishAction(...(await send("")));
  const about = "It is ignored on this page only. The bug's other occurrences stay open.";
  confirmAction({ title: `Ignore ${name}?`, about, confirm: "Ignore", field: "Why (optional)" }, send);
}

/**
 * Shows every edit that approving would write, and approves exactly those.
 * @param {Site} site @param {Query} which @param {Cause} chosen
 */
export async function approveMany(site, which, chosen) {
  /** @type {Approval} */
  const { ids, digest, causes, diffs, total } = await get(siteRoute(site, "approval", { ...which, limit: MAX_DIFFS }));
  if (!ids.length) return finishAction("These bugs are no longer in review.", "error");
  /** @param {Cause} one */
  const isChosen = (one) => one.rule === chosen.rule && one.cause === chosen.cause;
  /** @param {Cause} one */
  const item = (one) => make("li", "", make("span", "", displayAddress(one.cause, site)), make("span", "number", count(one.bugs, "page")));
  const others = causes.filter((one) => !isChosen(one));
  const hasChosen = causes.some(isChosen);
  const details = make(
    "div",
    "edits",
    hasChosen ? make("h3", "", "These diffs repair") : make("p", "notice", `These diffs do not repair ${displayAddress(chosen.cause, site)}.`),
    hasChosen && make("ul", "causes", ...causes.filter(isChosen).map(item)),
    others.length > 0 && make("h3", "", `They ${hasChosen ? "also " : ""}repair ${count(others.length, "other cause")}`),
    others.length > 0 && make("ul", "causes", ...others.map(item)),
    ...diffs.flatMap(({ id, page, lines }) => [make("h3", "address", `#${id} ${displayAddress(page, site)}`), diffView(lines)]),
  );
  Object.assign(details, { tabIndex: 0, role: "group", ariaLabel: "The edits" });
  const rest = total > ids.length ? ` The other ${count(total - ids.length, "bug")} of this cause will stay in review.` : "";
  const confirm = `Approve ${count(ids.length, "bug")}`;
  confirmAction({ title: `${confirm}?`, about: `Every edit below is written to the site.${rest}`, confirm, details }, async () => {
    const { changed } = await postSignedIn(siteRoute(site, "bulk/approve"), { ids, digest });
    return [`${DONE_LABELS.approve}: ${count(changed, "bug")}.`];
  });
}

/** Approves a diff that took the place of another while the bug was open. @param {Site} site @param {Bug} bug */
export function approveChanged(site, bug) {
  const details = Object.assign(make("div", "edits", diffView(bug.proposed_lines ?? [])), { tabIndex: 0, role: "group", ariaLabel: "The edits" });
  const about = "The diff has changed since you opened this bug. This is what would be written now.";
  confirmAction({ title: `Approve bug ${bug.id}?`, about, confirm: "Approve", details }, async () => {
    await postSignedIn(siteRoute(site, `bugs/${bug.id}/approve`), { digest: bug.digest });
    return [`${DONE_LABELS.approve}: bug ${bug.id}.`];
  });
}

/** @param {Site} site @param {Query} which @param {number} number @param {"ignore" | "retry"} action */
export function actOnMany(site, which, number, action) {
  const about = {
    ignore: "Only this cause is ignored. Any other defect on those pages stays open.",
    retry: "The healer tries this cause once more. What you ignored for another cause stays ignored.",
  }[action];
  const confirm = capitalize(`${action} on ${count(number, "page")}`);
  confirmAction({ title: `${confirm}?`, about, confirm, field: action === "ignore" ? "Why (optional)" : undefined }, async (reason) => {
    const { changed } = await postSignedIn(siteRoute(site, `bulk/${action}`, which), { reason });
    return [`${DONE_LABELS[action]}: ${count(changed, "bug")}.`];
  });
}

/** @param {Site} site @param {string} target */
export function fixLink(site, target) {
  const about = `Every link to ${displayAddress(target, site)} is changed to it, on every page. It must answer 200.`;
  confirmAction({ title: "Give the link its right address", about, confirm: "Repair", field: "Path or address", required: true }, async (to) => {
    /** @type {{ bugs: Bug[] }} */
    const { bugs } = await postSignedIn(siteRoute(site, "fix"), { target, to });
    const [healed, review] = ["healed", "review"].map((status) => bugs.filter((bug) => bug.status === status).length);
    if (review) return [`${count(review, "diff")} to review.`];
    if (healed === bugs.length) return [`Healed: ${count(healed, "page")}.`];
    return [`Healed ${healed} of ${count(bugs.length, "page")}. The other bugs say why not.`, "error"];
  });
}

/**
 * Says what a run has made of a person's order for some pages.
 * @param {{ bugs: Bug[], changes: { state: string }[] }} run @param {number} pages @param {string} done
 * @returns {[string, ("good" | "error")?]}
 */
function describeRun({ bugs, changes }, pages, done) {
  const written = changes.filter(({ state }) => state === "written").length;
  const inReview = bugs.filter(({ status }) => status === "review").length;
  const parts = [written && `${done} on ${count(written, "page")}.`, inReview && `${count(inReview, "diff")} to review.`].filter(Boolean);
  if (written + inReview >= pages) return [parts.join(" ")];
  const why = pages === 1 ? bugs[0]?.reason : "Their bugs say why.";
  return [[...parts, `Not written on ${count(pages - written - inReview, "page")}.`, why].join(" "), "error"];
}

/** Writes the address that was shown, to the links that it was shown for. @param {Site} site @param {Offer} offer @param {string} url */
export async function acceptCandidate(site, { rule, cause, ids }, url) {
  try {
    const run = await postSignedIn(siteRoute(site, "accept", { rule, cause }), { url, ids });
    finishAction(...describeRun(run, ids.length, `Linked to ${displayAddress(url, site)}`));
  } catch (error) {
    // The candidates may have changed, so the page is read again.
    finishAction(capitalize(errorMessage(error)), "error");
  }
}

/** @param {Site} site @param {Offer} offer */
export function removeLink(site, { target }) {
  const about = "It is removed from every page that has it, and its text is kept. An image is never removed.";
  confirmAction({ title: `Remove the link to ${displayAddress(target, site)}?`, about, confirm: "Remove" }, async () => {
    const run = await postSignedIn(siteRoute(site, "fix"), { target, unlink: true });
    return describeRun(run, run.bugs.length, "Removed");
  });
}

/** @param {Site} site @param {Offer} offer */
export function ignoreOffer(site, { rule, cause, target, bugs, ids }) {
  const route = bugs === 1 ? siteRoute(site, `bugs/${ids[0]}/ignore`, { cause }) : siteRoute(site, "bulk/ignore", { rule, cause });
  const about = `It is ignored on ${bugs === 1 ? "this page only" : "every page that has it"}. Any other defect stays open.`;
  confirmAction({ title: `Ignore ${displayAddress(target, site)}?`, about, confirm: "Ignore", field: "Why (optional)" }, async (reason) => {
    await postSignedIn(route, { reason });
    return [`${DONE_LABELS.ignore}: ${displayAddress(target, site)}.`];
  });
}

/** @param {Site} site */
export async function requestSweep(site) {
  await postSignedIn(siteRoute(site, "sweep"));
  finishAction(site.activity ? "A sweep follows this run." : "The sweep has begun.");
}

/** @param {Site} site */
export function endOutage(site) {
  const about = "Say so only if the site is meant to be as it is now. What is missing then counts as gone for good.";
  confirmAction({ title: "End the outage?", about, confirm: "It is meant to be so" }, async () => {
    await postSignedIn(siteRoute(site, "outage/end"));
    return ["Sweeps and repairs go on."];
  });
}

/** @param {Site} site @param {number} id */
export function closeProposal(site, id) {
  const about = "Only a new defect opens another for the same rule.";
  confirmAction({ title: `Close proposal ${id}?`, about, confirm: "Close it", field: "Why (optional)" }, async (reason) => {
    await postSignedIn(siteRoute(site, `proposals/${id}/close`), { reason });
    return [`Closed: proposal ${id}.`];
  });
}
