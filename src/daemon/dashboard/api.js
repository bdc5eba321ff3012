// The daemon's API, as /api/openapi.json describes it.

/** @import { Severity } from "./shared.js" */
/**
 * @typedef {"review" | "blocked" | "todo" | "healing" | "waiting" | "healed" | "resolved" | "ignored"} Status
 * @typedef {{ at: string, healed: number } & Record<Severity, number>} Point
 * @typedef {{ at: string, text: string }} Note
 * @typedef {{ ended: string, summary: { pages: number, links: number }, unverified: number, audit_notices: string[] }} Sweep
 * @typedef {{ name: string, url: string, access: "owner" | "local" | "deciding" | "read-only",
 *   mode: "detect" | "review" | "heal", schedule: string,
 *   health: "unknown" | "clean" | "bugs" | "failing", activity: "sweeping" | "healing" | null,
 *   troubles: { sweep?: string, heal?: string, config?: string, ledger?: string },
 *   outage: { died: number, were_alive: number, reason: string | null } | null,
 *   last_sweep: Sweep | null, next_sweep: string | null, open: number, bugs: Record<Status, number>, proposals: number,
 *   partly_ignored: number, with_candidates: number, repairs: { today: number, cap: number }, trend: Point[], revision: number,
 *   fixable_rules: string[] }} Site
 * @typedef {{ status: Status, rule: string, severity: Severity, cause: string, target: string | null, bugs: number,
 *   id: number, page: string }} Cause
 * @typedef {{ key: string, target: string | null, line: number, column: number, excerpt: string, message: string,
 *   fate: string, candidates: { url: string }[], removal: string | null }} Occurrence
 * @typedef {{ url: string, title: string, evidence: string, proven: boolean, archived: boolean,
 *   first_words: string | null }} Candidate
 * @typedef {{ rule: string, cause: string, target: string, bugs: number, ids: number[], page: string, key: string,
 *   sentence: { before: string, link: string, after: string } | null, candidates: Candidate[], removal: string | null }} Offer
 * @typedef {{ same?: string, changed?: string, skipped?: number }} DiffPart
 * @typedef {{ kind: "description" | "file" | "hunk" | "unchanged" | "removed" | "added", parts: DiffPart[] }} DiffLine
 * @typedef {{ ids: number[], digest: string, causes: Cause[], total: number,
 *   diffs: { id: number, page: string, lines: DiffLine[] }[] }} Approval
 * @typedef {{ id: number, page: string, rule: string, status: Status, lane: string | null, reason: string | null,
 *   until: string | null, edit: string | null, filed: string, seen: string, recurrences: number, occurrences: Occurrence[],
 *   notes: Note[], digest?: string, proposed_lines?: DiffLine[], written_lines?: DiffLine[],
 *   url?: string, screenshot?: boolean, undoable?: boolean }} Bug
 * @typedef {{ id: number, kind: string, started: string, ended: string | null, outcome: string | null, status: string }} Run
 * @typedef {{ id: number, rule: string, kind: "leak" | "gap", guard: string, notes: Note[] }} Proposal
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
