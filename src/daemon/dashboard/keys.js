// The keyboard shortcuts. A letter presses the button that names it, and only in the entry that has the focus.

import { listItems } from "./focus.js";
import { byId } from "./shared.js";

/** @param {number} step */
function moveFocus(step) {
  const items = listItems();
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[Math.min(Math.max(at + step, 0), items.length - 1)]?.focus();
}

/** Whether the key did something. @param {KeyboardEvent} event */
function actOnKey({ key, target, repeat }) {
  if (target instanceof HTMLInputElement) {
    const leavesSearch = target === byId("search") && (key === "ArrowDown" || key === "Enter");
    if (leavesSearch) moveFocus(1);
    return leavesSearch;
  }
  if (key === "/") byId("search").focus();
  else if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
  else {
    const within = key === "z" ? byId("toast") : document.activeElement?.closest(".item");
    const button = within?.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
    // A key that is held down must not decide the entries that move up.
    if (!(button instanceof HTMLElement) || repeat) return false;
    button.click();
  }
  return true;
}

export function listenForKeys() {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    if (actOnKey(event)) event.preventDefault();
  });
}
