// What every view is built from. A site's text is only ever a text node.

/** @import { Site, Status } from "./api.js" */
/** @typedef {Node | string | undefined | null | false} Child */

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

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Nothing in the text can reorder what stands beside it. @param {Child[]} children */
const toNodes = (children) =>
  children.flatMap((child) => (typeof child === "string" ? child.replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd") : child) || []);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {Child[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...toNodes(children));
  return element;
}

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

/** It cannot be pressed again while it works, and says why if that fails. @param {string} label @param {() => unknown} act */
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

/** @param {number} number */
export const formatNumber = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${formatNumber(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {Status} status */
export const badge = (status) => make("span", `badge is-${status}`, STATUS_LABELS[status]);

/** Text in which commands stand between backticks. @param {string} text */
export const withCodeSpans = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? make("code", "", part) : part));

/** @param {string} text */
export const capitalize = (text) => text.replace(/^[a-z](?=[a-z]*([ ,:]|$))/, (first) => first.toUpperCase());

/** An address as people write it: the site's own without its origin. @param {string} address @param {Site} site */
export function displayAddress(address, site) {
  const { origin } = new URL(site.url);
  const short = address.startsWith(`${origin}/`) ? address.slice(origin.length) : address;
  // Only letters are unescaped, so that no hidden or reordering character appears.
  return short.replace(/(%[89a-f][\da-f])+/gi, (escaped) => {
    try {
      const text = decodeURIComponent(escaped);
      return /^[\p{L}\p{M}\p{N}]+$/u.test(text) ? text : escaped;
    } catch {
      return escaped;
    }
  });
}

/** A link if the address is on the web, else its text. @param {string} address @param {string} label */
export function linkTo(address, label) {
  if (!/^https?:\/\//.test(address)) return make("span", "address", address);
  return Object.assign(make("a", "address", label), { href: address, target: "_blank", rel: "noreferrer" });
}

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

/** Such as "5 minutes ago". @param {string} at */
export const relativeTime = (at) => Object.assign(make("time", "", formatRelative(at)), { dateTime: at, title: formatDateTime(at) });

export function updateTimes() {
  for (const shown of document.querySelectorAll("time")) {
    const text = formatRelative(shown.dateTime);
    if (shown.textContent !== text) shown.textContent = text;
  }
}
