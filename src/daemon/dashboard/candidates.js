// The addresses that a link may have been meant for, each beside the link's own sentence.

import { acceptCandidate, ignoreOffer, removeLink } from "./actions.js";
import { get, mayDecide, mayWrite, siteRoute } from "./api.js";
import { button, capitalize, displayAddress, setContent } from "./components.js";
import { count, linkTo, make } from "./shared.js";

/** @import { Candidate, Offer, Site } from "./api.js" */

const MAX_REMEMBERED = 500;

/**
 * The words that were read from the site, so that a redraw sends it no request.
 * @type {Map<string, { read: Promise<void>, offer?: Offer }>}
 */
const texts = new Map();
/** The offers are read one after the other, from the top. */
let lastReading = Promise.resolve();

/** @param {Offer} offer */
const addressesOf = (offer) => offer.candidates.map(({ url }) => url).join(" ");

/** @param {Site} site @param {Offer} offer */
function textOf(site, offer) {
  const key = [site.name, offer.ids[0], offer.key, addressesOf(offer)].join(" ");
  const known = texts.get(key);
  if (known) return known;
  if (texts.size >= MAX_REMEMBERED) texts.clear();
  const read = async () => {
    /** @type {{ offers: Offer[] }} */
    const { offers } = await get(siteRoute(site, "candidates", { id: offer.ids[0], key: offer.key }));
    // The candidates may have changed meanwhile, and words must not stand under another's address.
    text.offer = offers.find((one) => addressesOf(one) === addressesOf(offer));
  };
  lastReading = lastReading.then(read).catch(() => void texts.delete(key));
  /** @type {{ read: Promise<void>, offer?: Offer }} */
  const text = { read: lastReading };
  texts.set(key, text);
  return text;
}

/** Shows an offer at once, and adds the words from the site when they come. @param {Site} site @param {Offer} offer */
export function offerView(site, offer) {
  const key = `${offer.ids[0]} ${offer.key}`;
  const sentence = make("p", "sentence");
  const firstWords = offer.candidates.map(() => make("p", "words"));
  const text = textOf(site, offer);
  const fill = () => {
    const said = text.offer?.sentence;
    if (said) setContent(sentence, said.before, make("mark", "", said.link), said.after);
    text.offer?.candidates.forEach(({ first_words }, index) => setContent(firstWords[index], first_words));
  };
  fill();
  text.read.then(fill);

  const others = offer.bugs > 1 && ` and ${count(offer.bugs - 1, "other page")}`;
  const page = linkTo(new URL(site.url).origin + offer.page, displayAddress(offer.page, site));
  const problem = offer.cause.slice(offer.cause.indexOf(": ") + 2);
  const about = make("p", "about", make("span", "rule", offer.rule), make("span", "", problem));
  const link = make("div", "link-side", make("p", "title", displayAddress(offer.target, site)), about, make("p", "origin", "On ", page, others), sentence);
  const candidates = offer.candidates.map((candidate, index) => candidateView(site, offer, candidate, firstWords[index]));
  const canRemove = mayWrite(site) && site.fixable_rules.includes(offer.rule);
  const buttons = make(
    "div",
    "buttons",
    canRemove && button("Remove the link…", () => removeLink(site, offer), "link", `remove ${key}`),
    mayDecide(site) && button("Ignore the link…", () => ignoreOffer(site, offer), "link", `ignore offer ${key}`),
  );
  const removal = offer.removal && make("p", "notice", `Removal is suggested: ${offer.removal}`);
  return make("li", "offer", link, make("div", "choices", candidates.length > 0 && make("ul", "", ...candidates), removal, buttons));
}

/** @param {Site} site @param {Offer} offer @param {Candidate} candidate @param {HTMLElement} firstWords */
function candidateView(site, offer, candidate, firstWords) {
  const { url, title, evidence, proven, archived } = candidate;
  const address = displayAddress(url, site);
  const kind = proven ? make("span", "badge good", "proven") : archived && make("span", "badge info", "archive");
  const label = offer.ids.length > 1 ? `Accept on ${count(offer.ids.length, "page")}` : "Accept";
  const style = candidate === offer.candidates[0] ? "button primary" : "button";
  const accept = button(label, () => acceptCandidate(site, offer, url), style, `accept ${offer.ids[0]} ${offer.key} ${url}`);
  accept.ariaLabel = `${label}: ${address}`;
  const what = make("div", "", title && make("p", "title", title), linkTo(url, address), firstWords, make("p", "evidence", kind, capitalize(evidence)));
  return make("li", "candidate", what, mayWrite(site) && accept);
}
