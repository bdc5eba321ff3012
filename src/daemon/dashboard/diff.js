// What a change does: its edits in words, and its diff as the daemon has laid it out. Every changed line of a diff is
// drawn, and unchanged text that is left out is counted.

import { displayAddress } from "./components.js";
import { count, make } from "./shared.js";
import { capitalize } from "./wording.js";

/** @import { DiffLine, DiffPart, Edit, Site } from "./api.js" */

const [MAX_EDITS, MAX_BRIEF_EDITS] = [10, 2];

/** @param {Site} site @param {Edit[]} edits */
export function editList(site, edits, { isBrief = false } = {}) {
  /** @param {Edit} edit */
  const row = ({ kind, old, new: now, evidence }) => {
    // A rewritten link leads where it did, so its whole address is the news.
    const [before, after] = [old, now].map((text) => text && make("span", "address", kind === "link-rewritten" ? text : displayAddress(text, site)));
    const why = !isBrief && evidence && make("span", "quiet", ` (${evidence})`);
    return make("li", "", make("span", "quiet", `${capitalize(kind.replace("-", " "))}: `), before, before && after && " → ", after, why);
  };
  const shown = edits.slice(0, isBrief ? MAX_BRIEF_EDITS : MAX_EDITS);
  return make("ul", "edit-list", ...shown.map(row), edits.length > shown.length && make("li", "quiet", `and ${count(edits.length - shown.length, "more edit")}`));
}

/** @param {DiffPart} part */
function partView({ same, changed, skipped }) {
  if (skipped) return make("i", "skipped", `[${count(skipped, "unchanged character")}]`);
  return changed ? make("mark", "", changed) : same;
}

/** @param {DiffLine} line */
function lineView({ kind, parts }) {
  const tag = kind === "removed" ? "del" : kind === "added" ? "ins" : "span";
  const line = make(tag, kind, ...parts.map(partView));
  if (!line.textContent) line.append(" ");
  return line;
}

/** @param {DiffLine[]} lines */
export function diffView(lines) {
  const view = make("div", "diff");
  // One at a time, as a long diff has more lines than a call may have arguments.
  for (const line of lines) view.append(lineView(line));
  return view;
}
