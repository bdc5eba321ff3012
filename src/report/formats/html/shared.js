// What the HTML report and the dashboard both use. The dashboard imports this file, and the report has it inline.
// A site's text only ever becomes a text node.

/** @typedef {"error" | "warning" | "info"} Severity */
/** @typedef {Node | string | undefined | null | false} Child */

/** The severities, worst first. @type {Severity[]} */
export const SEVERITIES = ["error", "warning", "info"];

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Drops the empty children, and replaces any character that could reorder the text beside it. @param {Child[]} children */
export const toNodes = (children) =>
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

/** @param {number} number */
export const formatNumber = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${formatNumber(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} left */
export const showMoreLabel = (left) => `Show more (${formatNumber(left)} left)`;

/** Gives an address as people write it: the site's own without `origin`. @param {string} address @param {string} origin */
export function shortAddress(address, origin) {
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

/** Makes a link if the address is on the web, and otherwise shows it as text. @param {string} address @param {string} label */
export function linkTo(address, label) {
  if (!/^https?:\/\//.test(address)) return make("span", "address", address);
  return Object.assign(make("a", "address", label), { href: address, target: "_blank", rel: "noreferrer" });
}

/** Calls `act` once the typing has paused. @param {HTMLInputElement} input @param {number} milliseconds @param {() => void} act */
export function afterTyping(input, milliseconds, act) {
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = window.setTimeout(act, milliseconds);
  });
}

/** Switches between light and dark, and returns the new theme. */
export function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  return dataset.theme;
}
