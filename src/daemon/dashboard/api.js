// The daemon's API, as /api/openapi.json describes it.

/**
 * @typedef {"review" | "blocked" | "todo" | "healing" | "waiting" | "healed" | "resolved" | "ignored"} Status
 * @typedef {"open" | "decide" | "repair" | "ignored"} Group
 * @typedef {{ at: string, things_to_fix?: number }} Point
 * @typedef {{ pages: number, things_to_fix: number, seconds_left: number | null }} Progress
 * @typedef {{ at: string, text: string }} Note
 * @typedef {{ ended: string, summary: { pages: number, links: number }, unverified: number, audit_notices: string[] }} Sweep
 * @typedef {{ name: string, url: string, access: "owner" | "local" | "deciding" | "read-only",
 *   mode: "detect" | "review" | "heal", things_to_fix: { total: number, need_decision: number }, pages_to_fix: number,
 *   health: "unknown" | "clean" | "bugs" | "failing", activity: "sweeping" | "healing" | null, progress: Progress | null,
 *   troubles: { sweep?: string, heal?: string, config?: string, ledger?: string },
 *   outage: { died: number, were_alive: number, reason: string | null } | null,
 *   last_sweep: Sweep | null, next_sweep: string | null, open: number, bugs: Record<Status, number>,
 *   repairs: { today: number, cap: number, next_room: string | null }, trend: Point[], revision: number,
 *   fixable_rules: string[] }} Site
 * @typedef {{ status: Status, rule: string, cause: string, target: string | null, bugs: number,
 *   id: number, page: string }} Cause
 * @typedef {{ key: string, target: string | null, line: number, column: number, excerpt: string, message: string,
 *   fate: string, ignore_reason?: string, candidates: { url: string }[], removal: string | null }} Occurrence
 * @typedef {{ url: string, title: string, evidence: string, proven: boolean, archived: boolean,
 *   first_words: string | null }} Candidate
 * @typedef {{ rule: string, cause: string, target: string, bugs: number, ids: number[], page: string, key: string,
 *   sentence: { before: string, link: string, after: string } | null, candidates: Candidate[], removal: string | null }} Offer
 * @typedef {{ id: number, page: string, inbound_links: number | null, status: Status, needs_decision: boolean, undone: boolean,
 *   reason: string | null, until: string | null, edit: string | null, excerpt: string }} ThingPage
 * @typedef {{ rule: string, cause: string, target: string | null, message: string, page_count: number,
 *   statuses: Partial<Record<Status, number>>, removable: boolean, repairable: boolean, pages: ThingPage[], offers: Offer[] }} Thing
 * @typedef {{ kind: string, old: string | null, new: string | null, evidence?: string }} Edit
 * @typedef {{ id: number, run: number, at: string, state: "written" | "in-doubt" | "rolled-back" | "undone", page: string, rule: string,
 *   place: string | null, edits: Edit[], lines: DiffLine[], causes: { cause: string, changes: number }[], run_changes: number }} Change
 * @typedef {{ run: number | null, bugs: Bug[], changes: Change[], left: number, notices: string[] }} RunReport
 * @typedef {{ same?: string, changed?: string, skipped?: number }} DiffPart
 * @typedef {{ kind: "description" | "file" | "hunk" | "unchanged" | "removed" | "added", parts: DiffPart[] }} DiffLine
 * @typedef {{ ids: number[], digest: string, causes: Cause[], total: number,
 *   diffs: { id: number, page: string, causes: string[], lines: DiffLine[] }[] }} Approval
 * @typedef {{ id: number, page: string, rule: string, status: Status, lane: string | null, reason: string | null,
 *   until: string | null, edit: string | null, filed: string, seen: string, recurrences: number, occurrences: Occurrence[],
 *   notes: Note[], digest?: string, proposed_lines?: DiffLine[], written_lines?: DiffLine[],
 *   url?: string, screenshot?: boolean, undoable?: boolean, undone?: boolean }} Bug
 * @typedef {{ id: number, kind: "sweep" | "check" | "heal" | "undo", started: string, ended: string | null, outcome: string | null,
 *   status: string, repairs: number }} Run
 * @typedef {{ id: number, rule: string, guard: string, notes: Note[] }} Suggestion
 * @typedef {Record<string, string | number>} Query
 */

const TOKEN_KEY = "sitemend-token";

export class ApiError extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Keeps the token until the tab closes. @param {string} token */
export const storeToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN_KEY);
export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** A local user counts as able to, as they are asked for a token when they try. @param {Site} site */
export const mayDecide = (site) => site.access !== "read-only";
/** @param {Site} site */
export const mayWrite = (site) => mayDecide(site) && site.mode !== "detect";

/** The route is relative, so that the dashboard works below a proxy's path. @param {Site} site @param {string} rest @param {Query} query */
export function siteRoute(site, rest, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "");
  return `api/sites/${encodeURIComponent(site.name)}/${rest}?${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}`;
}

/** @param {string} address @param {RequestInit} [options] */
export async function request(address, options) {
  const headers = hasToken() ? { authorization: `Bearer ${encodeToken()}` } : undefined;
  const response = await fetch(address, { ...options, headers }).catch(() => {
    throw new ApiError(0, "The daemon does not answer.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The daemon answered ${response.status}.` }));
  throw new ApiError(response.status, error);
}

/** No real token has a character that a header cannot carry. */
const encodeToken = () => (sessionStorage.getItem(TOKEN_KEY) ?? "").replace(/[^!-~]/g, "?");

/** @param {string} address */
export const get = async (address) => (await request(address)).json();

/** @param {string} address @param {object} body */
export const post = async (address, body = {}) => (await request(address, { method: "POST", body: JSON.stringify(body) })).json();
