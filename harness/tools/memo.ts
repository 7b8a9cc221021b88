// What tools keep with a session. It is journalled with each result and approval, so every worker knows it.
import { DetentError } from '../../guardrails/errors.ts';

/** A few short texts that the tools of one session share, such as the digest of each file that was read. */
export interface Memo {
  get(key: string): string | undefined;
  /** Stored with the call's result, or with the approval that a preview is for. `undefined` removes the key. */
  set(key: string, value: string | undefined): void;
}

/** Keys and values, the latest last. In a list of changes, `null` removes its key. */
export type MemoEntries = readonly (readonly [key: string, value: string | null])[];

const MAX_ENTRIES = 500;
const MAX_ENTRY_CHARS = 200;

/** Applies changes. Past the limit, the keys that were set longest ago are dropped. */
export function foldMemo(entries: MemoEntries, changes: MemoEntries = []): MemoEntries {
  if (changes.length === 0) return entries;
  const changed = new Set(changes.map(([key]) => key));
  const kept = entries.filter(([key]) => !changed.has(key));
  return [...kept, ...changes.filter(([, value]) => value !== null)].slice(-MAX_ENTRIES);
}

/** One call's memo: it reads what the session has stored, and collects the changes for the journal. */
export function openMemo(stored: MemoEntries): { memo: Memo; changes: () => MemoEntries | undefined } {
  const changes = new Map<string, string | null>();
  const memo: Memo = {
    get: (key) =>
      (changes.has(key) ? changes.get(key) : stored.find(([name]) => name === key)?.[1]) ?? undefined,
    set(key, value) {
      if (typeof key !== 'string' || typeof (value ?? '') !== 'string') {
        throw new DetentError('invalid_input', "A memo's key and value must be text.");
      }
      if (key.length + (value?.length ?? 0) > MAX_ENTRY_CHARS) {
        const problem = `A memo's key and value can have ${MAX_ENTRY_CHARS} characters together`;
        throw new DetentError('too_large', `${problem}. Store a digest or an id.`);
      }
      changes.delete(key);
      changes.set(key, value ?? null);
    },
  };
  return { memo, changes: () => (changes.size > 0 ? [...changes].slice(-MAX_ENTRIES) : undefined) };
}
