// Runs in every document of a journey, before the page's own scripts. driver.rs calls it with numbers, and with
// text only as JSON: it is never given a selector or a piece of script.
(() => {
  "use strict";

  const MAX_ELEMENTS = 200_000;
  const VOID = /^(area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr)$/;
  const UNREAD = /^(script|style|noscript|template|iframe|textarea|title|xmp|noembed|noframes)$/;
  const PLAIN_NAME = /^[a-z][\w:.-]*$/i;
  const NOT_TYPED = /^(date|time|datetime-local|month|week|color|range)$/;
  const NOT_TEXT = /^(checkbox|radio|file|submit|button|reset|image|hidden)$/;

  // A page may replace these.
  const { Promise } = globalThis;
  const nextFrame = requestAnimationFrame.bind(globalThis);
  const later = setTimeout.bind(globalThis);

  /** @type {Element[]} As numbered by the last survey. */
  let surveyed = [];
  /** @type {{ element: Element, hasArrived: boolean, hasStrayed: boolean } | null} */
  let aimed = null;

  // Input reaches the element that was aimed at, or nothing: the page may change between the aim and the event.
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "keydown", "beforeinput"]) {
    const guard = (/** @type {Event} */ event) => {
      if (!event.isTrusted) return;
      if (aimed && !aimed.hasStrayed && /pointerdown|keydown|beforeinput/.test(type)) {
        const element = aimed.element;
        if (event.composedPath().some((node) => reaches(node, element))) aimed.hasArrived = true;
        else if (type !== "beforeinput" || !aimed.hasArrived) aimed.hasStrayed = true;
      }
      if (aimed && !aimed.hasStrayed) return;
      event.preventDefault();
      event.stopImmediatePropagation();
    };
    addEventListener(type, guard, { capture: true });
  }

  /** @param {EventTarget} node @param {Element} element */
  function reaches(node, element) {
    return node === element || (node instanceof HTMLLabelElement && node.control === element);
  }

  /** @param {Node} node @returns {Iterable<Node>} With open shadow trees and their slots in place. */
  function shownChildren(node) {
    if (node instanceof HTMLSlotElement && node.assignedNodes().length > 0) return node.assignedNodes();
    return ((node instanceof Element && node.shadowRoot) || node).childNodes;
  }

  /** @param {Element} element @returns {DOMRect | undefined} */
  function boxOf(element) {
    if (!element.checkVisibility({ visibilityProperty: true })) return undefined;
    return [...element.getClientRects()].find((box) => box.width > 0 && box.height > 0);
  }

  /** The document as markup and data in turn, with each element numbered. The data is not escaped. */
  function survey() {
    surveyed = [];
    /** @type {string[]} */
    const parts = [""];
    const write = (/** @type {string} */ markup) => void (parts[parts.length - 1] += markup);
    /** @param {Node} node */
    const visit = (node) => {
      if (node instanceof Text) parts.push(node.data, "");
      if (!(node instanceof Element)) return;
      if (surveyed.length >= MAX_ELEMENTS) throw new Error(`the page has over ${MAX_ELEMENTS} elements`);
      const tag = PLAIN_NAME.test(node.localName) ? node.localName : "span";
      write(`<${tag} data-sitemend="${surveyed.push(node) - 1}"${boxOf(node) ? "" : " data-sitemend-unseen"}`);
      for (const { name, value } of node.attributes) {
        if (!PLAIN_NAME.test(name) || name.startsWith("data-sitemend")) continue;
        write(` ${name}="`);
        parts.push(value, '"');
      }
      write(">");
      if (!UNREAD.test(tag)) for (const child of shownChildren(node)) visit(child);
      if (!VOID.test(tag)) write(`</${tag}>`);
    };
    visit(document.documentElement);
    return { address: location.href, parts };
  }

  /** What a reader can read. */
  function text() {
    /** @param {Document | ShadowRoot} root @returns {string[]} */
    const within = (root) => {
      const own = root instanceof Document ? [root.body] : [...root.children];
      const shadows = [...root.querySelectorAll("*")].flatMap((host) => (host.shadowRoot ? within(host.shadowRoot) : []));
      return [...own.map((top) => (top instanceof HTMLElement && top.checkVisibility() ? top.innerText : "")), ...shadows];
    };
    return within(document).join("\n");
  }

  /** Differs after anything that a reader would call an effect. */
  function mark() {
    const ticks = [...document.querySelectorAll("input")].map((input) => input.checked);
    const state = [performance.timeOrigin, location.href, ticks, document.documentElement.outerHTML, text()].join();
    let hash = 0;
    for (let at = 0; at < state.length; at++) hash = (Math.imul(hash, 31) + state.charCodeAt(at)) | 0;
    return hash;
  }

  /** @returns {Promise<void>} */
  function drawn() {
    return new Promise((resolve) => {
      nextFrame(() => resolve());
      later(resolve, 2000);
    });
  }

  /** @param {Element} element @param {number} x @param {number} y */
  function isOnTop(element, x, y) {
    let hit = document.elementFromPoint(x, y);
    for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(x, y)) && inner !== hit; ) hit = inner;
    /** @type {Node | null} */
    let node = hit;
    while (node && !reaches(node, element)) {
      node = (node instanceof Element && node.assignedSlot) || (node instanceof ShadowRoot ? node.host : node.parentNode);
    }
    return node !== null;
  }

  /** @param {Element} element @param {"click" | "fill" | "select"} action */
  function fits(element, action) {
    if (action === "click") return true;
    if (action === "select") return element instanceof HTMLSelectElement;
    if (element instanceof HTMLInputElement) return !NOT_TEXT.test(element.type);
    return element instanceof HTMLTextAreaElement || (element instanceof HTMLElement && element.isContentEditable);
  }

  /**
   * Makes ready to act on an element, if it is visible, enabled and at rest.
   * @param {number} number @param {"click" | "fill" | "select"} action
   */
  async function aim(number, action) {
    aimed = null;
    const element = surveyed[number];
    if (!element?.isConnected) return { unready: "detached" };
    if (!fits(element, action)) return { unready: "unfit" };
    element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    await drawn();
    const first = boxOf(element);
    await drawn();
    const box = boxOf(element);
    if (!element.isConnected) return { unready: "detached" };
    if (!first || !box) return { unready: "hidden" };
    const isLocked = action === "fill" && element.matches("[readonly]");
    if (isLocked || element.closest(":is(button, input, select, textarea):disabled, [aria-disabled=true], [inert]")) {
      return { unready: "disabled" };
    }
    if (JSON.stringify(first) !== JSON.stringify(box)) return { unready: "moving" };
    const x = (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
    const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
    if (action === "click" && !isOnTop(element, x, y)) return { unready: "covered" };
    // Another window would have no network.
    for (const opener of [element.closest("a"), element.closest("form")]) opener?.setAttribute("target", "_self");
    if (action !== "click" && element instanceof HTMLElement) {
      element.focus();
      if (!element.matches(":focus-within")) return { unready: "covered" };
      if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) element.select();
      else if (action === "fill") getSelection()?.selectAllChildren(element);
    }
    aimed = { element, hasArrived: false, hasStrayed: false };
    const options = element instanceof HTMLSelectElement ? [...element.options] : [];
    const choices = options.map((option) => ({
      value: option.value,
      label: option.label,
      isOffered: !option.matches(":disabled") && getComputedStyle(option).display !== "none",
    }));
    return { x, y, choices, takesKeys: !(element instanceof HTMLInputElement && NOT_TYPED.test(element.type)) };
  }

  /** How the aimed element stands. Null in another document. */
  function landing() {
    if (!aimed) return null;
    const { element, hasArrived, hasStrayed } = aimed;
    return {
      isHit: hasArrived && !hasStrayed,
      isEmpty: ("value" in element ? element.value : element.textContent) === "",
      isOpen: CSS.supports("selector(:open)") && element.matches(":open"),
      chosen: element instanceof HTMLSelectElement ? element.selectedIndex : -1,
    };
  }

  /** For a picker that takes no plain keys. @param {string | number} value A text, or an option's place. */
  function set(value) {
    const element = aimed?.element;
    if (!aimed || !element?.isConnected) return false;
    // The prototype's setter, since a framework may have put its own on the element.
    Reflect.set(Object.getPrototypeOf(element), typeof value === "number" ? "selectedIndex" : "value", value, element);
    for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
    return true;
  }

  /** Before a screenshot: blanks every field's text, and these elements. @param {number[]} numbers */
  function conceal(numbers) {
    const blanked = new Set(numbers);
    surveyed.forEach((element, number) => {
      if (!(element instanceof HTMLElement || element instanceof SVGElement)) return;
      const isField = fits(element, "fill") || fits(element, "select");
      if (!isField && !blanked.has(number)) return;
      const blank = { transition: "none", "text-shadow": "none", "-webkit-text-fill-color": "transparent" };
      const styles = isField && !element.matches("select, [contenteditable]") ? blank : { transition: "none", opacity: "0" };
      for (const [name, value] of Object.entries(styles)) element.style.setProperty(name, value, "important");
    });
    getSelection()?.removeAllRanges();
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    return true;
  }

  const value = Object.freeze({ survey, text, mark, aim, landing, set, conceal });
  Object.defineProperty(globalThis, Symbol.for("sitemend.driver"), { value });
})();
