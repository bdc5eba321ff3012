// What the buttons do. Each ends by asking the page to read the daemon again.

import { post, route } from "./api.js";
import { button, byId, count, fill, make, readable, say, sentence, wordsOf } from "./parts.js";

/** @import { Bug, Query, Site } from "./api.js" */
/** @typedef {"approve" | "ignore" | "retry" | "undo"} Action */

const DONE = { approve: "Approved", ignore: "Ignored", retry: "Back in the pool", undo: "Undone" };

/** @param {string} text @param {"good" | "error"} [tone] */
function conclude(text, tone) {
  say(text, tone);
  dispatchEvent(new Event("changed"));
}

/**
 * Asks before acting. If `act` fails, the question stays open with the reason.
 * @param {{ title: string, about: string, confirm: string, field?: string, required?: boolean }} question
 * @param {(answer: string) => Promise<[string, ("good" | "error")?]>} act
 */
function ask({ title, about, confirm, field, required = false }, act) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("question"));
  const input = Object.assign(make("input", ""), { required, autocomplete: "off", spellcheck: !required });
  const refusal = Object.assign(make("p", "error said"), { role: "alert" });
  const submit = make("button", "button primary", confirm);
  const heading = Object.assign(make("h2", "", title), { id: "question-title" });
  const buttons = make("div", "buttons", button("Cancel", () => dialog.close()), submit);
  const form = make("form", "", heading, make("p", "", about), field && make("label", "", field, input), refusal, buttons);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    try {
      const outcome = await act(input.value.trim());
      dialog.close();
      conclude(...outcome);
    } catch (error) {
      fill(refusal, sentence(wordsOf(error)));
    }
    submit.ariaBusy = null;
  };
  document.body.append(byId("toast"));
  fill(dialog, form);
  dialog.showModal();
}

/** @param {Site} site @param {Bug} bug @param {Action} action */
export async function actOnBug(site, bug, action) {
  /** @param {string} reason @returns {Promise<[string]>} */
  const send = async (reason) => {
    await post(route(site, `bugs/${bug.id}/${action}`), { reason });
    return [`${DONE[action]}: bug ${bug.id}.`];
  };
  if (action === "ignore") {
    const about = "It closes as it is. A new occurrence on the page reopens it.";
    ask({ title: `Ignore bug ${bug.id}?`, about, confirm: "Ignore", field: "Why (optional)" }, send);
  } else if (action === "undo") {
    const about = "The text goes back to what it was, unless someone has edited it since. It is not repaired again until you retry it.";
    ask({ title: `Undo the repair of ${readable(bug.page, site)}?`, about, confirm: "Undo" }, send);
  } else {
    conclude(...(await send("")));
  }
}

/** @param {Site} site @param {Query} which @param {number} number @param {"approve" | "ignore" | "retry"} action */
export function actOnMany(site, which, number, action) {
  const about = {
    approve: "The diff of each is written to the site.",
    ignore: "They close as they are. A new occurrence reopens its bug.",
    retry: "The healer tries each of them once more.",
  }[action];
  const confirm = sentence(`${action} ${count(number, "bug")}`);
  ask({ title: `${confirm}?`, about, confirm, field: action === "ignore" ? "Why (optional)" : undefined }, async (reason) => {
    const { changed } = await post(route(site, `bulk/${action}`, which), { reason });
    return [`${DONE[action]}: ${count(changed, "bug")}.`];
  });
}

/** @param {Site} site @param {string} target */
export function giveAddress(site, target) {
  const about = `Every link to ${readable(target, site)} is changed to it, on every page. It must answer 200.`;
  ask({ title: "Give the link its right address", about, confirm: "Repair", field: "Path or address", required: true }, async (to) => {
    /** @type {{ bugs: Bug[] }} */
    const { bugs } = await post(route(site, "fix"), { target, to });
    const [healed, review] = ["healed", "review"].map((status) => bugs.filter((bug) => bug.status === status).length);
    if (review) return [`${count(review, "diff")} to review.`];
    if (healed === bugs.length) return [`Healed: ${count(healed, "page")}.`];
    return [`Healed ${healed} of ${count(bugs.length, "page")}. The other bugs say why not.`, "error"];
  });
}

/** @param {Site} site */
export async function sweep(site) {
  await post(route(site, "sweep"));
  conclude(site.activity ? "A sweep follows this run." : "The sweep has begun.");
}

/** @param {Site} site */
export function endOutage(site) {
  const about = "Say so only if those addresses are gone for good. The healer may then remove the links to them.";
  ask({ title: "End the outage?", about, confirm: "They are gone for good" }, async () => {
    await post(route(site, "outage/end"));
    return ["Dead-link repairs go on."];
  });
}

/** @param {Site} site @param {number} id */
export function closeProposal(site, id) {
  const about = "Only a new defect opens another for the same rule.";
  ask({ title: `Close proposal ${id}?`, about, confirm: "Close it", field: "Why (optional)" }, async (reason) => {
    await post(route(site, `proposals/${id}/close`), { reason });
    return [`Closed: proposal ${id}.`];
  });
}
