// Runs in every document before the page's own scripts. settle.rs calls `look` and `snapshot`, and
// fragments.rs calls `reaction` and `click`.
(() => {
  "use strict";

  const MAX_NOTES = 20;
  const MAX_STOPS = 40;
  const MAX_TOURS = 4;
  const ONE_LINE = 80;

  // A page may replace these.
  const { Promise, URL } = globalThis;
  const nextFrame = requestAnimationFrame.bind(globalThis);
  const later = setTimeout.bind(globalThis);

  /** @type {Set<string>} */
  const errors = new Set();
  /** @type {Set<string>} */
  const sockets = new Set();
  /** @type {Set<ShadowRoot>} */
  const shadowRoots = new Set();
  /** @type {Set<Element>} Those that wait to be scrolled into view. */
  const watched = new Set();
  /** @type {Element | undefined} The last that a script scrolled to, which moves nothing on a short page. */
  let scrolledTo;
  let listensToScroll = false;
  let wantsFrame = false;
  let touredHeight = 0;
  let tours = 0;

  /** @param {Set<string>} notes @param {unknown} text */
  function note(notes, text) {
    if (notes.size < MAX_NOTES) notes.add(String(text).slice(0, 300));
  }

  /**
   * Calls `see` after each call of a built-in method.
   * @template {object} T
   * @param {T} owner @param {keyof T} name @param {(args: unknown[], result: unknown, self: unknown) => void} see
   */
  function spy(owner, name, see) {
    const original = /** @type {T[keyof T] & Function} */ (owner[name]);
    owner[name] = new Proxy(original, {
      apply(target, self, args) {
        const result = Reflect.apply(target, self, args);
        see(args, result, self);
        return result;
      },
    });
  }

  addEventListener("error", (event) => note(errors, event.message));
  addEventListener("unhandledrejection", (event) => note(errors, `Uncaught (in promise) ${event.reason}`));
  spy(Element.prototype, "attachShadow", (_, root) => {
    if (root instanceof ShadowRoot && root.mode === "open") shadowRoots.add(root);
  });
  spy(IntersectionObserver.prototype, "observe", ([element]) => {
    if (element instanceof Element) watched.add(element);
  });
  spy(EventTarget.prototype, "addEventListener", ([type]) => {
    listensToScroll ||= type === "scroll" || type === "scrollend";
  });
  spy(Element.prototype, "scrollIntoView", (_, __, element) => {
    if (element instanceof Element) scrolledTo = element;
  });
  spy(globalThis, "requestAnimationFrame", () => {
    wantsFrame = true;
  });
  // The socket cannot connect. Noting it tells a page that needed one from a page that is broken.
  globalThis.WebSocket = new Proxy(WebSocket, {
    construct(target, args, subclass) {
      note(sockets, args[0]);
      return Reflect.construct(target, args, subclass);
    },
  });
  // Chrome's flags stop these too; a page copes better with a browser that lacks them.
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"]) {
    Reflect.deleteProperty(globalThis, name);
  }
  if (globalThis.ServiceWorkerContainer) ServiceWorkerContainer.prototype.register = () => new Promise(() => {});
  globalThis.open = () => null;
  globalThis.print = globalThis.close = () => {};

  /** Observers report after the frame that follows a scroll. @returns {Promise<void>} */
  function drawn() {
    return new Promise((resolve) => {
      nextFrame(() => later(resolve));
      later(resolve, 2000);
    });
  }

  /** @param {Element} element */
  function needsScrolling(element) {
    const box = element.getBoundingClientRect();
    return element.getClientRects().length > 0 && (box.top < 0 || box.bottom > innerHeight * 0.75);
  }

  /** Scrolls past whatever waits for that, if anything does. @returns {Promise<boolean>} */
  async function tour() {
    const listens = listensToScroll || Boolean(globalThis.onscroll ?? document.onscroll);
    if (tours >= MAX_TOURS || !(listens || watched.size > 0)) return false;
    const height = document.scrollingElement?.scrollHeight ?? 0;
    let stops = 0;
    if (listens && height > Math.max(touredHeight, innerHeight)) {
      const step = Math.max(innerHeight * 0.8, (height - touredHeight) / MAX_STOPS);
      for (let top = Math.max(0, touredHeight - innerHeight); top < height - innerHeight; top += step, stops++) {
        scrollTo({ top: top + step, behavior: "instant" });
        await drawn();
      }
      touredHeight = height;
    }
    const elements = [...watched];
    watched.clear();
    if (elements.length > 0) await drawn();
    for (const element of elements) {
      if (stops >= 2 * MAX_STOPS) break;
      if (!needsScrolling(element)) continue;
      const { top } = element.getBoundingClientRect();
      element.scrollIntoView({ block: "center", behavior: "instant" });
      if (element.getBoundingClientRect().top === top) continue;
      stops++;
      await drawn();
    }
    if (stops > 0) tours++;
    return stops > 0;
  }

  /** The start of the text that a reader sees in the main content, without spaces. */
  function opening() {
    let text = "";
    /** @param {Node} node */
    const read = (node) => {
      if (node instanceof Text) text += node.data.replace(/\s+/g, "");
      else if (!/^(script|style|noscript|template|nav)$/i.test(node.nodeName)) {
        for (const child of shownChildren(node)) if (text.length < ONE_LINE) read(child);
      }
    };
    const main = document.querySelector("main, [role=main]") ?? document.body;
    if (main) read(main);
    return text;
  }

  /** The children of a node as they are shown, with open shadow trees and their slots. @param {Node} node */
  function shownChildren(node) {
    if (node instanceof HTMLSlotElement && node.assignedNodes().length > 0) return node.assignedNodes();
    return ((node instanceof Element && node.shadowRoot) || node).childNodes;
  }

  /**
   * A node's markup with its shadow trees in place.
   * @param {Node} node @param {Document} inert A copy made there runs no constructor and loads nothing.
   * @returns {string}
   */
  function flattened(node, inert) {
    if (node instanceof Text) return node.data.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    if (!(node instanceof Element)) return "";
    const children = [...shownChildren(node)];
    if (children.length === 0 || /^(script|style|noscript|iframe|xmp)$/.test(node.localName)) return node.outerHTML;
    const inner = children.map((child) => flattened(child, inert)).join("");
    return inert.importNode(node, false).outerHTML.replace(/<\/[^<>]+>$/, (endTag) => inner + endTag);
  }

  /** @param {number} start @param {string} text */
  function hash(start, text) {
    let mark = start;
    for (let at = 0; at < text.length; at++) mark = (Math.imul(mark, 31) + text.charCodeAt(at)) | 0;
    return mark;
  }

  /** @param {boolean} mayScroll */
  async function look(mayScroll) {
    const parsed = document.readyState !== "loading";
    const scrolled = parsed && mayScroll && (await tour());
    // On a busy machine, an animation's text may hold only because no frame was drawn.
    if (parsed && wantsFrame) {
      wantsFrame = false;
      await drawn();
    }
    let mark = document.links.length;
    for (const root of parsed ? [document.documentElement, ...shadowRoots] : []) {
      mark = hash(mark, root?.textContent ?? "");
    }
    const text = opening();
    const isBlank = text === "" && errors.size === 0 && !document.querySelector("img, svg, canvas, video, iframe");
    const waiting = isBlank || (text.length < ONE_LINE && /loading|(…|\.\.\.)$/i.test(text));
    return { parsed, loaded: document.readyState === "complete", mark, scrolled, waiting };
  }

  /** @param {{ address: string, movesTo: string | null, limit: number }} options */
  function snapshot({ address, movesTo, limit }) {
    if (!/^https?:$/.test(location.protocol)) throw new Error(`the page left for ${location.href}`);
    const root = document.documentElement;
    const hasShadows = Array.prototype.some.call(document.querySelectorAll("*"), (element) => element.shadowRoot);
    const shown = hasShadows ? flattened(root, document.implementation.createHTMLDocument()) : (root?.outerHTML ?? "");

    let added = "";
    /** @param {string} url */
    const quoted = (url) => url.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
    // After `pushState`, relative links start from the new address.
    if (!document.querySelector("base[href]") && new URL(".", address).href !== new URL(".", location.href).href) {
      added += `<base href="${quoted(location.href)}">`;
    }
    if (movesTo && !document.querySelector("meta[http-equiv=refresh i]")) {
      added += `<meta http-equiv="refresh" content="0; url=${quoted(movesTo)}">`;
    }
    const markup = shown.replace(/<head(\s[^>]*)?>|$/, (head) => head + added);
    if (markup.length > limit) throw new Error(`the rendered page has over ${limit} characters`);
    return {
      html: (document.doctype ? "<!DOCTYPE html>\n" : "") + markup,
      errors: [...errors],
      sockets: [...sockets],
      isThin: opening().length < ONE_LINE,
    };
  }

  /** @param {string} fragment */
  function decoded(fragment) {
    return new URLSearchParams(`name=${fragment.replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("name") ?? "";
  }

  /** A hash of the words and the pictures. Numbers are left out, as they tick. */
  function shown() {
    const words = (document.body?.innerText ?? "").replace(/\d/g, "");
    return hash(0, [words, ...[...document.images].map((image) => image.src)].join());
  }

  function reaction() {
    const boxes = [...document.querySelectorAll("*")].filter((element) => element.scrollTop > 0);
    return {
      scroll: [scrolledTo?.outerHTML.slice(0, ONE_LINE), ...boxes.map((box) => Math.round(box.scrollTop / 50))].join(),
      hasTarget: document.getElementById(decoded(location.hash.slice(1))) !== null,
      text: shown(),
    };
  }

  /**
   * Says for each fragment whether a listener handles a click on the page's link to it. One that only looks for the
   * missing element, to scroll there smoothly, does not.
   * @param {string[]} fragments
   */
  async function click(fragments) {
    /** @type {[string, boolean][]} What was looked for, and whether it was found. */
    const lookups = [];
    /** @type {(args: unknown[], result: unknown) => void} */
    const see = ([wanted], found) => {
      lookups.push([String(wanted).replaceAll("\\", ""), found instanceof NodeList ? found.length > 0 : found !== null]);
    };
    for (const name of /** @type {const} */ (["getElementById", "querySelector", "querySelectorAll"])) {
      spy(Document.prototype, name, see);
    }
    const here = location.href.split("#")[0];
    const links = [...document.links];
    const handled = [];
    for (const fragment of fragments) {
      const link = links.find(({ href }) => href === `${here}#${fragment}`);
      lookups.length = 0;
      errors.clear();
      const before = shown();
      const isPrevented = link?.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true })) === false;
      if (link) await drawn().then(drawn);
      const name = decoded(fragment);
      const sought = lookups.filter(([wanted]) => wanted.includes(name) && !wanted.includes("href"));
      const isMissed = sought.length > 0 && !sought.some(([, isFound]) => isFound);
      // A request that the listener sends fails later, for want of a network.
      const hasThrown = [...errors].some((error) => !error.includes("in promise"));
      handled.push((isPrevented && !hasThrown && !isMissed) || (link !== undefined && shown() !== before));
    }
    return handled;
  }

  const probe = Object.freeze({ look, snapshot, reaction, click });
  Object.defineProperty(globalThis, Symbol.for("sitemend"), { value: probe });
})();
