// Which tools a session lists, when an agent has more than fit. A provider's prompt cache begins with the
// tool list, so any change to the list makes the whole history be paid for again.
import type { Match } from '../registry/matcher.ts';

/** What a session has stored that bears on its tools. The same value always gives the same list. */
export interface ToolHistory {
  /** The list behind the model's latest reply. Empty if none is on record. */
  listed: readonly string[];
  /** Called, found, or required by a goal; the latest last. */
  used: readonly string[];
  /** The current run's request, steers and goals. */
  requests: readonly string[];
  /** For follow-ups such as "yes, do that". */
  previousRequest: string | undefined;
}

export interface Selection {
  listed: string[];
  /** Weaker matches of the request. They can be called, but are not worth a change of the list. */
  unlisted: string[];
}

interface Catalog {
  /** In the order of registration. */
  names: readonly string[];
  pinned: readonly string[];
  match: (text: string) => Promise<Match[]>;
}

/** A list may grow to hold every tool, if they are at most this many times the limit: two doublings. */
const MAX_GROWTH = 4;
/** With more tools than that no list settles, so it stops at this many times the limit. */
const PARTIAL_GROWTH = 2;
/** The latest tools in use always stay, up to this many times the limit. */
const USED_SHARE = 2;
/** OpenAI refuses more than 128 tools, and the control tools count. */
const MAX_GROWN = 120;
/** A match is needed if it has this share of the best score for its request. */
const NEEDED_SHARE = 0.5;
/** What a session has to remember of `used`. */
const MAX_USED = 256;

/** Keeps the session's list unless a needed tool is missing from it. */
export async function selectTools(catalog: Catalog, history: ToolHistory, limit: number): Promise<Selection> {
  const exists = new Set(catalog.names);
  const current = history.listed.filter((name) => exists.has(name));
  const used = history.used.filter((name) => exists.has(name)).slice(-USED_SHARE * limit);
  const texts = [history.requests.join('\n'), history.previousRequest ?? ''];
  const matches = (await Promise.all(texts.map(catalog.match))).flat().map(({ name }) => name);
  const best = unique(catalog.pinned, matches).slice(0, limit);

  const strong = (await Promise.all(history.requests.map(catalog.match))).flatMap(strongest);
  const needed = [...best.filter((name) => catalog.pinned.includes(name) || strong.includes(name)), ...used];
  const hasRightSize = current.length >= limit && current.length <= MAX_GROWTH * limit;
  if (hasRightSize && needed.every((name) => current.includes(name))) {
    return { listed: current, unlisted: best.filter((name) => !current.includes(name)) };
  }

  // The cache is lost anyway, so the list doubles, as a growing array does, and changes stay few.
  const canHoldAll = exists.size <= Math.min(MAX_GROWTH * limit, MAX_GROWN);
  const ceiling = canHoldAll ? exists.size : Math.min(PARTIAL_GROWTH * limit, MAX_GROWN);
  const wanted = unique(best, used);
  const size = Math.max(limit, wanted.length, Math.min(2 * current.length, ceiling));
  const chosen = new Set(unique(wanted, current.toReversed(), catalog.names).slice(0, size));
  return { listed: unique(current, [...chosen]).filter((name) => chosen.has(name)), unlisted: [] };
}

/** `used`, after the model has called or found these tools. */
export function withUsed(used: readonly string[], names: readonly string[]): string[] {
  return [...used.filter((name) => !names.includes(name)), ...names].slice(-MAX_USED);
}

function strongest(matches: Match[]): string[] {
  const least = (matches[0]?.score ?? 0) * NEEDED_SHARE;
  return matches.filter(({ score }) => score >= least).map(({ name }) => name);
}

function unique(...lists: (readonly string[])[]): string[] {
  return [...new Set(lists.flat())];
}
