// Puts the daemon's statuses and messages into the dashboard's words. The messages are written for a terminal too, and
// many are stored with their bugs, so the commands in them are turned into buttons' names here.

import { count, formatNumber } from "./shared.js";

/** @import { Site, Status } from "./api.js" */

/** @type {Record<Status, string>} */
export const STATUS_LABELS = {
  review: "needs approval",
  blocked: "needs you",
  todo: "queued",
  healing: "being repaired",
  waiting: "waiting",
  healed: "repaired",
  resolved: "gone",
  ignored: "ignored",
};

/** The commands that have a button, the more exact first. @type {[command: string, button: string][]} */
const BUTTONS = [
  ["bugs retry --outage", "End the outage"],
  ["bugs retry", "Try again"],
  ["bugs ignore", "Ignore"],
  ["undo", "Undo"],
  ["sweep", "Sweep now"],
];
/** A command for which the dashboard has a view or a button, or that the daemon runs by itself. */
const NEEDLESS_COMMAND = /(^|`|: )sitemend (bugs|changes|heal|proposals|undo)\b/;

/** An address keeps its case. @param {string} text */
export const capitalize = (text) => text.replace(/^(?!sitemend\b)[a-z](?=[a-z]*([ ,]|: |$))/, (first) => first.toUpperCase());

/** @param {string} sentence */
function nameButtons(sentence) {
  const reworded = sentence.replaceAll("next `sitemend heal`", "next run").replace(/First run `sitemend undo [\d ]+`/, "First undo the later changes to this page");
  return reworded.replace(/([Rr]un )?`sitemend ([^`]+)`/g, (whole, run, named) => {
    const button = BUTTONS.find(([command]) => named.startsWith(command))?.[1];
    const verb = run === "Run " ? "Press " : run ? "press " : "";
    return button ? `${verb}“${button}”` : whole;
  });
}

/** Gives a message of the daemon's as whole sentences, without the commands that buttons replace. @param {string} message */
export function plainMessage(message) {
  // Bugs keep the reason that an older release gave them.
  const current = message.replace(/strike (\d+) of \d+: (.*)/g, "$2 ($1 so far)");
  const plainLine = (/** @type {string} */ line) => {
    const sentences = line.split(/(?<=\.) (?=[A-Z`])/).map(nameButtons);
    const kept = sentences.filter((sentence) => !NEEDLESS_COMMAND.test(sentence)).join(" ");
    // A full stop would look like part of an address.
    return capitalize(/(^| )[^ /]*[\p{L}\p{N})”]$/u.test(kept) ? `${kept}.` : kept);
  };
  return current.split("\n").map(plainLine).filter(Boolean).join("\n");
}

/** Gives a line of a bug's history, or nothing for one that only says how the bug was routed. @param {string} note */
export function plainNote(note) {
  if (note.startsWith("lane: ")) return "";
  const [, status, rest] = /^(\w+): (.*)$/s.exec(note) ?? [];
  if (!Object.hasOwn(STATUS_LABELS, status)) return plainMessage(note);
  const [label, why] = [STATUS_LABELS[/** @type {Status} */ (status)], plainMessage(rest)];
  return status === "ignored" ? capitalize(`${label} ${rest}`) : `${capitalize(label)}. ${why}`;
}

/** @param {number} number */
export const thingsToFix = (number) => `${count(number, "thing")} to fix`;

/** @param {number} number */
export const needDecision = (number) => `${formatNumber(number)} need${number === 1 ? "s" : ""} your decision`;

/** @param {string | number} at */
export const formatDateTime = (at) => new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Says what will keep the daemon from writing so many more changes now, if anything will. @param {Site} site @param {number} changes */
export function writeDelay({ troubles, repairs, bugs, mode }, changes) {
  if (mode === "detect") return "This site is only checked, so nothing will be written.";
  if (troubles.sweep) return "Nothing will be written until a sweep has gone well again.";
  const room = Math.max(repairs.cap - repairs.today, 0);
  if (changes + bugs.todo <= room) return "";
  if (!repairs.cap) return "The daily limit is 0 changes, so sitemend writes nothing by itself. To raise it, set `writes-per-day` under `[daemon]` in the config.";
  const until = repairs.next_room ? formatDateTime(repairs.next_room) : "tomorrow";
  if (!room) return `The daily limit of ${count(repairs.cap, "change")} is reached, so sitemend writes no more by itself until ${until}.`;
  return `The daily limit leaves room for ${count(room, "more change")}. Any others wait until ${until}.`;
}
