// Keeps a keyboard user's place. The lists are drawn anew at any time, and a decision takes its own button away.

import { byId } from "./shared.js";

/** The focus keys to try, best first. @type {string[]} */
let places = [];

/**
 * Names an element, so that it keeps the focus when it is drawn anew.
 * @template {HTMLElement} Element
 * @param {string} key @param {Element} element
 */
export function withFocusKey(key, element) {
  element.dataset.key = key;
  return element;
}

/** @param {ParentNode} within @param {string} key */
export const byFocusKey = (within, key) => /** @type {HTMLElement | null} */ (within.querySelector(`[data-key="${CSS.escape(key)}"]`));

/** The entries of the list, between which `j` and `k` move. */
export const listItems = () => [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("#results .item"))];

/** If the focus has fallen to the page, puts it back: on the same button, its entry, the next entry, or the list's heading. */
export function restoreFocus() {
  const focused = document.activeElement;
  if (focused && focused !== document.body && !focused.closest("dialog:not([open]), [hidden]")) return;
  const dialog = [...document.querySelectorAll("dialog[open]")].pop();
  if (dialog) return dialog.querySelector("button")?.focus();
  if (!places.length) return;
  const main = byId("main");
  const key = places.find((key) => byFocusKey(main, key));
  (key ? byFocusKey(main, key) : byId("status"))?.focus();
}

document.addEventListener("focusin", ({ target }) => {
  if (!(target instanceof HTMLElement) || target.closest("dialog, #toast")) return;
  const items = listItems();
  const at = items.findIndex((item) => item.contains(target));
  const near = at < 0 ? [] : [...items.slice(at), ...items.slice(0, at).reverse()];
  places = [target, ...near].map((element) => element.dataset.key ?? "");
});

// A click on the background is meant to leave the focus nowhere.
document.addEventListener("pointerdown", ({ target }) => {
  if (target instanceof Element && !target.closest("dialog")) places = [];
});

// This event does not bubble.
document.addEventListener("close", restoreFocus, true);
