// How the site has fared: the chart, the suggestions for keeping defects away, and the runs.

import { dismissSuggestion } from "./actions.js";
import { get, mayDecide, mayWrite, siteRoute } from "./api.js";
import { chart } from "./chart.js";
import { button, listItem, relativeTime, rowList, showMoreButton, shownRows, withCodeSpans, withShortcut } from "./components.js";
import { count, make } from "./shared.js";
import { undoMany } from "./undo.js";
import { plainMessage } from "./wording.js";

/** @import { Run, Site, Suggestion } from "./api.js" */
/** @import { ListContext, Listing } from "./components.js" */

const RUNS_AT_A_TIME = 20;
/** The API gives no more at a time. */
const MAX_RUNS = 1000;
const RUN_KINDS = { sweep: ["sweep", "info"], check: ["check", "info"], heal: ["repair", "good"], undo: ["undo", "warning"] };

/** @param {Site} site @param {Suggestion} suggestion */
function suggestionView(site, { id, rule, guard, notes }) {
  const last = notes[notes.length - 1];
  const dismiss = mayDecide(site) && button("Dismiss…", () => dismissSuggestion(site, id), "button", `dismiss ${id}`);
  const what = make("div", "", make("p", "title", rule), make("p", "", ...withCodeSpans(guard)), make("p", "quiet", plainMessage(last.text)));
  return listItem(`suggestion ${id}`, "suggestion", make("div", "head", what, dismiss));
}

/** @param {Site} site @param {Run} run */
function runView(site, { id, kind, started, ended, outcome, status, repairs }) {
  const [label, tone] = RUN_KINDS[kind];
  const took = ended && make("span", "", `${((Date.parse(ended) - Date.parse(started)) / 1000).toFixed(1)} s`);
  const undo = mayWrite(site) && repairs > 0 && withShortcut("u", button(`Undo ${count(repairs, "change")}…`, () => undoMany(site, { run: id }), "link", `undo run ${id}`));
  // The stored outcome of a repair counts pages by status, which would be one more kind of number.
  const standing = repairs ? `It made ${count(repairs, "change")} that ${repairs === 1 ? "is" : "are"} still in place.` : "It made no change, or none that is still in place.";
  const result = kind === "heal" && status === "completed" ? standing : plainMessage(outcome ?? "It has not ended.");
  const what = make("div", "what", make("p", "", ...withCodeSpans(result)), make("p", "line", make("span", "", `Run ${id}`), took, undo));
  return listItem(`run ${id}`, "plain", make("span", `badge ${status === "failed" ? "error" : tone}`, label), what, make("span", "reach", relativeTime(started)));
}

/** @param {ListContext} context @returns {Promise<Listing>} */
export async function historyView(context) {
  const { site } = context;
  /** @type {[{ runs: Run[], total: number }, { proposals: Suggestion[] }]} */
  const [{ runs, total }, { proposals }] = await Promise.all([
    get(siteRoute(site, "runs", { limit: shownRows.get("runs") ?? RUNS_AT_A_TIME })),
    get(siteRoute(site, "proposals")),
  ]);
  const suggestions = proposals.map((suggestion) => suggestionView(site, suggestion));
  /** @type {Listing["content"]} */
  const content = [
    make("section", "card trend", make("h2", "", "Things to fix"), chart(site.trend)),
    suggestions.length > 0 && make("section", "suggestions", make("h2", "", "How to keep these from coming back"), rowList(suggestions)),
    make("section", "runs", make("h2", "", count(total, "run")), rowList(runs.map((run) => runView(site, run)), "No runs yet.")),
    showMoreButton(context, "runs", { shown: runs.length, total, step: RUNS_AT_A_TIME, most: MAX_RUNS }),
  ];
  return { line: "", content };
}
