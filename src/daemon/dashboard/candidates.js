// The addresses that a link may have been meant for, each beside the link's own sentence.

import { acceptCandidate } from "./actions.js";
import { get, mayWrite, siteRoute } from "./api.js";
import { button, displayAddress, setContent, withShortcut } from "./components.js";
import { count, linkTo, make } from "./shared.js";
import { capitalize } from "./wording.js";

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

/** Shows an offer at once, and adds the words from the site when they come. @param {Site} site @param {Offer} offer @param {boolean} isFirst whether `a` accepts its best candidate */
export function offerView(site, offer, isFirst) {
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

  const candidates = offer.candidates.map((candidate, index) => candidateView(site, offer, candidate, firstWords[index], isFirst && index === 0));
  const removal = offer.removal && make("p", "notice", `Removing the link is suggested: ${offer.removal}`);
  return make("div", "offer", sentence, candidates.length > 0 && make("ul", "", ...candidates), removal);
}

/** @param {Site} site @param {Offer} offer @param {Candidate} candidate @param {HTMLElement} firstWords @param {boolean} isBest */
function candidateView(site, offer, { url, title, evidence, proven, archived }, firstWords, isBest) {
  const address = displayAddress(url, site);
  const kind = proven ? make("span", "badge good", "proven") : archived && make("span", "badge info", "archive");
  const label = offer.ids.length > 1 ? `Accept on ${count(offer.ids.length, "page")}` : "Accept";
  const accept = button(label, () => acceptCandidate(site, offer, url), isBest ? "button primary" : "button", `accept ${offer.ids[0]} ${offer.key} ${url}`);
  accept.ariaLabel = `${label}: ${address}`;
  const what = make("div", "", title && make("p", "title", title), linkTo(url, address), firstWords, make("p", "quiet", kind, capitalize(evidence)));
  return make("li", "candidate", what, mayWrite(site) && (isBest ? withShortcut("a", accept) : accept));
}
