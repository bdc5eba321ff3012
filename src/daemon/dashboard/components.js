// The elements that the dashboard's views are built from, and how they show text and times.

import { byFocusKey, restoreFocus, withFocusKey } from "./focus.js";
import { byId, formatNumber, make, shortAddress, showMoreLabel, toNodes } from "./shared.js";
import { STATUS_LABELS, formatDateTime, plainMessage } from "./wording.js";

/** @import { Site, Status } from "./api.js" */
/** @import { Child } from "./shared.js" */
/**
 * @typedef {{ site: Site, group: string, q: string, open: (change: Record<string, string>) => void, redraw: () => Promise<void> }} ListContext
 * @typedef {{ line: string, content: Child[], chips?: Child[], beside?: Child[] }} Listing
 */

/** @param {Status} status */
export const isOpen = (status) => !["healed", "resolved", "ignored"].includes(status);

/** @param {HTMLElement} container @param {Child[]} children */
export function setContent(container, ...children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && focused !== container && container.contains(focused);
  container.replaceChildren(...toNodes(children));
  if (!hadFocus) return;
  byFocusKey(container, focused.dataset.key ?? "")?.focus({ preventScroll: true });
  restoreFocus();
}

/** @param {string} text @param {"good" | "info" | "error"} tone @param {HTMLElement | false} [undo] a button that takes the action back */
export function showToast(text, tone = "good", undo = false) {
  const toast = byId("toast");
  // What lies outside an open dialog is neither seen nor read out.
  ([...document.querySelectorAll("dialog[open]")].pop() ?? document.body).append(toast);
  toast.className = `toast ${tone}`;
  const shown = make("span", "", ...withCodeSpans(text));
  setContent(toast, shown, undo);
  setTimeout(() => shown.isConnected && setContent(toast), tone === "good" && !undo && text.length < 60 ? 5000 : 12_000);
}

/** @param {unknown} error */
export const errorMessage = (error) => plainMessage(error instanceof Error ? error.message : `${error}`) || "That did not work.";

/** The focus keys of the entries and other buttons whose action is running. They outlast a redraw. */
const busy = new Set();

/** Makes a button that says why if `act` fails. While that runs, no button of its entry can be pressed. @param {string} label @param {() => unknown} act */
export function button(label, act, className = "button", key = label) {
  const element = withFocusKey(key, make("button", className, label));
  element.type = "button";
  element.onclick = async () => {
    const pressed = /** @type {HTMLElement} */ (element.closest(".item") ?? element).dataset.key;
    if (busy.has(pressed)) return;
    busy.add(pressed);
    element.ariaBusy = "true";
    try {
      await act();
    } catch (error) {
      showToast(errorMessage(error), "error");
    }
    busy.delete(pressed);
    element.ariaBusy = null;
  };
  return element;
}

/** Lets one key press the button. @param {string} key @param {HTMLElement} element */
export const withShortcut = (key, element) => Object.assign(element, { ariaKeyShortcuts: key });

/** Makes one of a row of buttons that choose a view. @param {string} label @param {number | false} number @param {boolean} isChosen @param {() => void} choose */
export function choiceButton(label, number, isChosen, choose) {
  const element = withFocusKey(`choice ${label}`, make("button", "", label, number !== false && make("span", "", ` ${formatNumber(number)}`)));
  return Object.assign(element, { ariaPressed: `${isChosen}`, onclick: choose });
}

/** Makes an entry of a list, which the keyboard can move to. @param {string} key @param {string} className @param {Child[]} children */
export const listItem = (key, className, ...children) => Object.assign(withFocusKey(key, make("li", `item ${className}`, ...children)), { tabIndex: -1 });

/** @param {HTMLElement[]} rows @param {Child[]} otherwise */
export const rowList = (rows, ...otherwise) => (rows.length ? make("ul", "rows", ...rows) : make("div", "empty", ...otherwise));

/** How many rows are shown of each list that was lengthened. @type {Map<string, number>} */
export const shownRows = new Map();

/** @param {ListContext} context @param {string} key @param {{ shown: number, total: number, step: number, most: number }} list */
export function showMoreButton(context, key, { shown, total, step, most }) {
  if (shown >= total) return false;
  if (shown >= most) return make("p", "blank", `The search finds the other ${formatNumber(total - shown)}.`);
  const lengthen = () => {
    shownRows.set(key, Math.min(shown + step, most));
    return context.redraw();
  };
  return button(showMoreLabel(total - shown), lengthen, "more", `more ${key}`);
}

/** @param {Status} status */
export const badge = (status) => make("span", `badge is-${status}`, STATUS_LABELS[status]);

/** Shows what stands between backticks as code. @param {string} text */
export const withCodeSpans = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? make("code", "", part) : part));

/** @param {string} address @param {Site} site */
export const displayAddress = (address, site) => shortAddress(address, new URL(site.url).origin);

/** A cause with an address reads "ADDRESS: what is wrong", and is known by that address. @param {string} cause @param {Site} site */
export const causeName = (cause, site) => displayAddress(/^(\S+): /.exec(cause)?.[1] ?? cause, site);

/** @param {string} at */
function formatRelative(at) {
  const minutes = (Date.parse(at) - Date.now()) / 60_000;
  const size = Math.abs(minutes);
  if (size < 1) return minutes > 0 ? "within a minute" : "just now";
  const [unit, length] = size < 60 ? ["minute", 1] : size < 2880 ? ["hour", 60] : ["day", 1440];
  return new Intl.RelativeTimeFormat("en").format(Math.round(minutes / length), /** @type {"day"} */ (unit));
}

/** Shows a time as, say, "5 minutes ago". @param {string} at */
export const relativeTime = (at) => Object.assign(make("time", "", formatRelative(at)), { dateTime: at, title: formatDateTime(at) });

export function updateTimes() {
  for (const shown of document.querySelectorAll("time")) {
    const text = formatRelative(shown.dateTime);
    if (shown.textContent !== text) shown.textContent = text;
  }
}
