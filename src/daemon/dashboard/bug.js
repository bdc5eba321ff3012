// One bug: what is wrong, what can be done, the diff of its repair, the page as Chrome saw it, and its history.

import { actOnBug, giveAddress } from "./actions.js";
import { get, request, route } from "./api.js";
import { badge, button, count, isOpen, linkTo, make, moment, prose, readable, sentence, time } from "./parts.js";

/** @import { Bug, Occurrence, Site } from "./api.js" */
/** @import { Child } from "./parts.js" */

const MOST_OCCURRENCES = 100;
const MOST_LINES = 2000;
/** Characters kept on each side of a change in a long line. */
const CONTEXT = 160;

/** The one screenshot that is in memory. */
const picture = { of: "", address: "" };

/** @param {string} title @param {Child[]} children */
const section = (title, ...children) => make("section", "", make("h3", "", title), ...children);

/** @param {Site} site @param {number} id @param {() => void} close */
export async function bugView(site, id, close) {
  /** @type {{ bugs: Bug[] }} */
  const { bugs: [bug] } = await get(route(site, `bugs/${id}`));
  const title = Object.assign(make("h2", "", linkTo(bug.url ?? "", readable(bug.page, site))), { id: "bug-title" });
  const about = make("p", "about", badge(bug.status), make("span", "", `#${bug.id}`), make("span", "rule", bug.rule), bug.lane && make("span", "", `${bug.lane} lane`));
  const leave = Object.assign(button("×", close, "close"), { ariaLabel: "Close", autofocus: true });
  const why = bug.status === "review" ? "This diff is written once you approve it." : bug.reason;
  const until = bug.until && make("span", "", " Until ", moment(bug.until), ".");
  const present = bug.occurrences.slice(0, MOST_OCCURRENCES).map((occurrence) => place(site, bug, occurrence));
  const notes = bug.notes.toReversed().map((note) => make("li", "", make("p", "", ...prose(sentence(note.text))), time(note.at)));
  return [
    make("div", "head", make("div", "", about, title), leave),
    why && make("p", `notice is-${bug.status}`, ...prose(sentence(why)), until),
    buttons(site, bug),
    bug.diff && section(bug.status === "review" ? "Proposed repair" : "Repair", diff(bug.diff)),
    bug.screenshot && section("As Chrome saw it", await screenshot(site, bug)),
    section(count(bug.occurrences.length, "occurrence"), ...present),
    section("History", make("ol", "history", ...notes)),
  ];
}

/** @param {Site} site @param {Bug} bug */
function buttons(site, bug) {
  const edit = bug.edit && /^https?:/.test(bug.edit) && Object.assign(linkTo(bug.edit, "Open in the editor"), { className: "button" });
  return make(
    "div",
    "buttons",
    bug.status === "review" && button("Approve", () => actOnBug(site, bug, "approve"), "button primary"),
    ["blocked", "waiting", "ignored"].includes(bug.status) && button("Retry", () => actOnBug(site, bug, "retry")),
    bug.undoable && site.mode !== "detect" && button("Undo…", () => actOnBug(site, bug, "undo")),
    isOpen(bug.status) && button("Ignore…", () => actOnBug(site, bug, "ignore")),
    edit || (bug.edit && make("span", "rule", bug.edit)),
  );
}

/** @param {Site} site @param {Bug} bug @param {Occurrence} occurrence */
function place(site, bug, { target, message, excerpt, line, column, fate }) {
  const what = make("p", "", target && make("b", "address", `${readable(target, site)} `), message);
  const where = make("span", "position", fate === "open" ? line > 0 && `line ${line}:${column}` : fate);
  const canFix = target && bug.rule === "dead-link" && isOpen(bug.status) && fate !== "gone" && site.mode !== "detect";
  const fix = canFix && button("Give its right address…", () => giveAddress(site, target), "link", `fix ${target}`);
  return make("div", "place", make("div", "where", what, where), excerpt && make("code", "excerpt", excerpt), fix);
}

/** @param {Site} site @param {Bug} bug */
async function screenshot(site, bug) {
  const address = route(site, `bugs/${bug.id}/screenshot`);
  if (picture.of !== address) {
    // An image cannot send the token itself.
    const bytes = await (await request(address)).blob();
    URL.revokeObjectURL(picture.address);
    Object.assign(picture, { of: address, address: URL.createObjectURL(bytes) });
  }
  const image = Object.assign(make("img", "shot"), { src: picture.address, alt: `The page ${bug.page} in Chrome` });
  await image.decode().catch(() => {});
  return Object.assign(make("a", "", image), { href: picture.address, target: "_blank" });
}

/** A unified diff. Where lines were replaced one for one, the words that changed are marked. @param {string} text */
function diff(text) {
  // "\ No newline at end of file" would part a post's last line from its replacement.
  const lines = text.trimEnd().split("\n", MOST_LINES).filter((line) => !line.startsWith("\\"));
  /** @param {number} from @param {string} sign */
  const run = (from, sign) => {
    let end = from;
    while (lines[end]?.startsWith(sign)) end += 1;
    return lines.slice(from, end).map((line) => line.slice(1));
  };
  const rows = [];
  for (let at = 0; at < lines.length; ) {
    if (lines[at].startsWith("--- ") && lines[at + 1]?.startsWith("+++ ") && lines[at + 2]?.startsWith("@@")) {
      at += 2;
      continue;
    }
    const removed = run(at, "-");
    const added = run(at + removed.length, "+");
    const isPaired = removed.length === added.length;
    rows.push(...removed.map((line, index) => make("del", "", ...marked(line, isPaired ? added[index] : line))));
    rows.push(...added.map((line, index) => make("ins", "", ...marked(line, isPaired ? removed[index] : line))));
    if (!removed.length && !added.length) {
      const line = lines[at].replace(/^ /, "");
      rows.push(make("span", lines[at].startsWith("@@") ? "hunk" : "", line.length > 2 * CONTEXT ? `${line.slice(0, CONTEXT)}…` : line || " "));
    }
    at += removed.length + added.length || 1;
  }
  return make("div", "diff", ...rows);
}

/** `line`, with the stretch marked in which it differs from `other`. @param {string} line @param {string} other */
function marked(line, other) {
  if (line === other) return [line || " "];
  const [own, theirs] = [[...line], [...other]];
  const shortest = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < shortest && own[start] === theirs[start]) start += 1;
  while (end < shortest - start && own.at(-1 - end) === theirs.at(-1 - end)) end += 1;
  const stop = own.length - end;
  const before = `${start > CONTEXT ? "…" : ""}${own.slice(Math.max(0, start - CONTEXT), start).join("")}`;
  const after = `${own.slice(stop, stop + CONTEXT).join("")}${end > CONTEXT ? "…" : ""}`;
  return [before, stop > start && make("mark", "", own.slice(start, stop).join("")), after];
}
