// How an action asks first, and how it ends: with a message, and with the page read from the daemon again.

import { button, errorMessage, setContent, showToast, withCodeSpans, withShortcut } from "./components.js";
import { byId, make } from "./shared.js";

/** @import { Child } from "./shared.js" */
/** @typedef {{ text: string, failed?: boolean, undo?: () => Promise<Outcome> }} Outcome */

/** A write to a menu is checked on every page that shows it, which can take a minute. */
const SLOW_MILLISECONDS = 1500;

let refreshPage = async () => {};

/** @param {() => Promise<void>} refresh */
export const afterEachAction = (refresh) => (refreshPage = refresh);

/** The page is drawn first, so that the next key finds the next entry. @param {Outcome} outcome */
async function finish({ text, failed, undo }) {
  await refreshPage();
  const undoButton = undo && withShortcut("z", button("Undo", () => actNow(undo), "link", "undo the last action"));
  showToast(text, failed ? "error" : "good", undoButton);
}

/** Acts without asking. A refusal may mean that the page is out of date, so it is read again then too. @param {() => Promise<Outcome>} act */
export async function actNow(act) {
  // `z` must not take back the action before this one.
  setContent(byId("toast"));
  const isSilent = () => !byId("toast").textContent && !document.querySelector("#sign-in[open]");
  const waiting = setInterval(() => isSilent() && showToast("sitemend is working on it…", "info"), SLOW_MILLISECONDS);
  const outcome = await act().catch((error) => ({ text: errorMessage(error), failed: true }));
  clearInterval(waiting);
  await finish(outcome);
}

/** Makes a part of a question that scrolls by itself. @param {string} label @param {Child[]} children */
export const scrollingPart = (label, ...children) => Object.assign(make("div", "edits", ...children), { tabIndex: 0, role: "group", ariaLabel: label });

/**
 * Asks before acting. If `act` fails, the question stays open with the reason.
 * @param {{ title: string, about: string, confirm: string, field?: string, required?: boolean, details?: HTMLElement }} question
 * @param {(answer: string) => Promise<Outcome>} act
 */
export function confirmAction({ title, about, confirm, field, required = false, details }, act) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
  const input = Object.assign(make("input", ""), { required, autocomplete: "off", spellcheck: !required, autocapitalize: required ? "none" : "sentences" });
  const refusal = Object.assign(make("p", "error said"), { role: "alert" });
  const submit = make("button", "button primary", confirm);
  const heading = Object.assign(make("h2", "", title), { id: "question-title" });
  const buttons = make("div", "buttons", button("Cancel", () => dialog.close()), submit);
  const form = make("form", "", heading, make("p", "", ...withCodeSpans(about)), details, field && make("label", "", field, input), refusal, buttons);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    try {
      const outcome = await act(input.value.trim());
      dialog.close();
      await finish(outcome);
    } catch (error) {
      setContent(refusal, ...withCodeSpans(errorMessage(error)));
    }
    submit.ariaBusy = null;
  };
  document.body.append(byId("toast"));
  dialog.classList.toggle("wide", Boolean(details));
  setContent(dialog, form);
  dialog.showModal();
}
