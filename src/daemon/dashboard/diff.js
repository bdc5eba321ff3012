// A diff, as the daemon has laid it out. Every changed line is drawn, and unchanged text that is left out is counted.

import { count, make } from "./shared.js";

/** @import { DiffLine, DiffPart } from "./api.js" */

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
