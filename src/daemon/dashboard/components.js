// The elements that the dashboard's views are built from, and how they show text and times.

import { byId, make, shortAddress, toNodes } from "./shared.js";

/** @import { Site, Status } from "./api.js" */
/** @import { Child } from "./shared.js" */

/** What each status is called, in the order of the lists. @type {Record<Status, string>} */
export const STATUS_LABELS = {
  review: "to review",
  blocked: "blocked",
  todo: "to do",
  healing: "healing",
  waiting: "waiting",
  healed: "healed",
  resolved: "resolved",
  ignored: "ignored",
};

/** @param {Status} status */
export const isOpen = (status) => !["healed", "resolved", "ignored"].includes(status);

/**
 * Names an element, so that it keeps the focus when it is drawn anew.
 * @template {HTMLElement} Element
 * @param {string} key @param {Element} element
 */
export function withFocusKey(key, element) {
  element.dataset.key = key;
  return element;
}

/** @param {ParentNode} within @param {string | undefined} key */
export const byFocusKey = (within, key) => /** @type {HTMLElement | null} */ (within.querySelector(`[data-key="${CSS.escape(key ?? "")}"]`));

/** @param {HTMLElement} container @param {Child[]} children */
export function setContent(container, ...children) {
  const focused = document.activeElement;
  const key = focused instanceof HTMLElement && container.contains(focused) ? focused.dataset.key : undefined;
  container.replaceChildren(...toNodes(children));
  if (key) byFocusKey(container, key)?.focus({ preventScroll: true });
}

/** @param {string} text @param {"good" | "error"} tone */
export function showToast(text, tone = "good") {
  const toast = byId("toast");
  // What lies outside an open dialog is neither seen nor read out.
  ([...document.querySelectorAll("dialog[open]")].pop() ?? document.body).append(toast);
  toast.className = `toast ${tone}`;
  setContent(toast, text);
  const shown = toast.firstChild;
  setTimeout(() => shown?.remove(), tone === "good" ? 5000 : 12_000);
}

/** @param {unknown} error */
export const errorMessage = (error) => (error instanceof Error ? error.message : `${error}`);

/** Makes a button that cannot be pressed again while `act` runs, and says why if that fails. @param {string} label @param {() => unknown} act */
export function button(label, act, className = "button", key = label) {
  const element = withFocusKey(key, make("button", className, label));
  element.type = "button";
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await act();
    } catch (error) {
      showToast(errorMessage(error), "error");
    }
    element.ariaBusy = null;
  };
  return element;
}

/** @param {Status} status */
export const badge = (status) => make("span", `badge is-${status}`, STATUS_LABELS[status]);

/** Shows what stands between backticks as code. @param {string} text */
export const withCodeSpans = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? make("code", "", part) : part));

/** @param {string} text */
export const capitalize = (text) => text.replace(/^[a-z](?=[a-z]*([ ,:]|$))/, (first) => first.toUpperCase());

/** @param {string} address @param {Site} site */
export const displayAddress = (address, site) => shortAddress(address, new URL(site.url).origin);

/** @param {string | number} at */
export const formatDateTime = (at) => new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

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
