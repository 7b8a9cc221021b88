import { z } from 'zod';
import { type Counters, dayOf } from '../budget.ts';
import { DetentError } from '../errors.ts';
import { shadowSchema } from '../policy.ts';
import { describeFaults } from '../wording.ts';
import type { Storage } from './storage.ts';

/** The switch and the count share one record, so that one compare-and-set checks both. */
const KEY = 'detent:guardrails';
const FORMAT = 1;
const MAX_RACES = 200;
const LONGEST_PAUSE_MS = 250;
const REMEMBERED_WRITES = 256;

const stateSchema = z.object({
  format: z.literal(FORMAT),
  shadow: shadowSchema,
  day: z.iso.date(),
  used: z.record(z.string(), z.int().nonnegative()),
  /** The ids of the latest writes, oldest first. */
  writes: z.array(z.string()).optional(),
});
export type State = z.infer<typeof stateSchema>;

function decode(text: string): State {
  try {
    return stateSchema.parse(JSON.parse(text));
  } catch (cause) {
    const problem = `The record "${KEY}" is damaged, or from a newer Detent, and was left untouched.`;
    throw new DetentError('unsupported_format', `${problem} Upgrade Detent, or delete it.`, { cause });
  }
}

function todays(text: string | null): State {
  const day = dayOf(Date.now());
  if (text === null || text === undefined) return { format: FORMAT, shadow: false, day, used: {} };
  const state = decode(text);
  // The day only moves forward: a worker with a slow clock must not start yesterday again.
  return day > state.day ? { ...state, day, used: {} } : state;
}

export async function readState(storage: Storage): Promise<State> {
  return todays(await storage.get(KEY));
}

/** Decides on the current state and stores `next`, if any. After a lost race it decides again. */
export async function transact<Decision extends { next?: State }>(
  storage: Storage,
  decide: (state: State) => Decision,
): Promise<Decision> {
  for (let lost = 0; lost < MAX_RACES; lost += 1) {
    const text = await storage.get(KEY);
    const state = todays(text);
    const decision = decide(state);
    if (!decision.next || (await write(storage, text, decision.next))) return decision;
    // Jitter thins out a crowd, which would otherwise have one winner a round.
    const pauseMs = Math.random() * Math.min(4 ** lost, LONGEST_PAUSE_MS);
    if (lost > 0) await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
  throw new DetentError('store_unavailable', `compareAndSet on "${KEY}" failed ${MAX_RACES} times in a row.`);
}

/**
 * A compare-and-set that is safe to send twice. ioredis sends a command again if the connection drops before
 * the reply, and the second copy then loses to the first. So each write leaves its id in the record.
 */
async function write(storage: Storage, expected: string | null, next: State): Promise<boolean> {
  const id = btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(6))));
  const { writes: before = [] } = next;
  const writes = [...before, id].slice(-REMEMBERED_WRITES);
  if (await storage.compareAndSet(KEY, expected, JSON.stringify({ ...next, writes }))) return true;

  const { writes: after = [] } = await readState(storage);
  if (after.includes(id)) return true;
  // The id would follow the last of `before`. Once that is forgotten, the id's absence proves nothing.
  if (after.length < REMEMBERED_WRITES || after.includes(before.at(-1) ?? id)) return false;
  throw new DetentError(
    'store_unavailable',
    `A write to "${KEY}" was answered too late to tell if it applied.`,
  );
}

/** The state with a charge added (`1`) or given back (`-1`). */
export function charged(state: State, charge: Counters, sign: 1 | -1): State {
  const used = { ...state.used };
  for (const [counter, cost] of Object.entries(charge)) {
    used[counter] = Math.max(0, (used[counter] ?? 0) + sign * cost);
  }
  return { ...state, used };
}

/**
 * Switches shadow mode for everyone who shares the storage: on, off, or on for the named actions.
 * `mid` and `high` actions are then simulated.
 *
 * @example
 * await setShadowMode(storage, ['disable_channel']);
 */
export async function setShadowMode(storage: Storage, shadow: boolean | readonly string[]): Promise<void> {
  const { data, error } = shadowSchema.safeParse(shadow);
  if (error) throw new DetentError('invalid_input', `setShadowMode: ${describeFaults(error.issues)}.`);
  await transact(storage, (state) => ({ next: { ...state, shadow: data } }));
}
