// What the page shows is all in its address, so that every view can be linked to, and Back leads to the one before.

import { storeToken } from "./api.js";

export const state = { site: "", view: "", group: "", q: "", bug: "" };

const toAddress = () => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

/** Takes the state from the address. Returns whether that was a sign-in link. */
export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name of /** @type {(keyof state)[]} */ (Object.keys(state))) state[name] = given.get(name) ?? "";
  const token = given.get("token");
  if (token) {
    // The token must not stay in the address, which people copy and share.
    storeToken(token);
    history.replaceState(null, "", toAddress());
  }
  return Boolean(token);
}

/** Changes the state and the address. Back then leaves a view or a bug, and does not replay what was typed. @param {Partial<typeof state>} change */
export function changeAddress(change) {
  const before = toAddress();
  Object.assign(state, change);
  if (toAddress() === before) return;
  if (change.bug === "" && history.state?.opensBug) history.back();
  else if (change.bug === "" || "q" in change) history.replaceState(null, "", toAddress());
  else history.pushState({ opensBug: Boolean(change.bug) }, "", toAddress());
}
