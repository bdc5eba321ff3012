// Reading may need no token, and every decision does. It is asked for when the daemon first wants it.

import { ApiError, forgetToken, hasToken, post, storeToken } from "./api.js";
import { button, setContent, withCodeSpans } from "./components.js";
import { byId, make } from "./shared.js";

const TOKEN_HELP =
  "Open the link that `sitemend daemon` printed, or paste a deciding token here. The daemon's own is in the file `daemon.token` in the state folder, which the daemon's log names.";

/** Whether a token was given. @param {boolean} wasWrong @returns {Promise<boolean>} */
function askForToken(wasWrong) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("sign-in"));
  const input = Object.assign(make("input", ""), { type: "password", required: true, autocomplete: "off" });
  const form = make(
    "form",
    "",
    Object.assign(make("h2", "", "Sign in to make changes"), { id: "sign-in-title" }),
    make("p", "", ...withCodeSpans(TOKEN_HELP)),
    make("label", "", "Token", input),
    Object.assign(make("p", "error said", wasWrong && "That is not the token."), { role: "alert" }),
    make("div", "buttons", button("Cancel", () => dialog.close()), make("button", "button primary", "Sign in")),
  );
  let isGiven = false;
  form.onsubmit = (event) => {
    event.preventDefault();
    storeToken(input.value.trim());
    isGiven = true;
    dialog.close();
  };
  setContent(dialog, form);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      input.value = "";
      resolve(isGiven);
    };
  });
}

/** Posts, and asks for the token until the daemon takes it or the person gives up. @param {string} address @param {object} [body] */
export async function postSignedIn(address, body) {
  for (;;) {
    try {
      return await post(address, body);
    } catch (error) {
      if (!(error instanceof ApiError) || error.status !== 401) throw error;
      const wasWrong = hasToken();
      forgetToken();
      if (!(await askForToken(wasWrong))) throw new ApiError(401, "You are not signed in, so nothing was changed.");
    }
  }
}
