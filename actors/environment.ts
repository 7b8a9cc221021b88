import { hash, randomFillSync } from 'node:crypto';
import { canonical } from '../guardrails/json.ts';
import type { Json } from '../guardrails/types.ts';
import { afterRealMs } from '../harness/tools/within.ts';

/** The clock, ids and randomness. A test passes its own, and so needs no sleeping. */
export interface Environment {
  now: () => number;
  /** Milliseconds from some start, on a clock that cannot be set. Without it, `now` must never go back. */
  monotonic?: () => number;
  /** Returns what stops the timer. */
  after: (ms: number, then: () => void) => () => void;
  random: () => number;
  /** 16 letters and digits that no other call gives. */
  id: () => string;
  /** Drops a session from memory after each commit, so that every step starts from what was stored. */
  isForgetful?: boolean;
}

const ALPHABET = '0123456789abcdefghijklmnopqrstuvwxyz';
const ID_LENGTH = 16;
const entropy = new Uint16Array(ID_LENGTH * 64);
let used = entropy.length;

function randomId(): string {
  if (used === entropy.length) {
    randomFillSync(entropy);
    used = 0;
  }
  let id = '';
  for (const number of entropy.subarray(used, (used += ID_LENGTH))) id += ALPHABET[number % ALPHABET.length];
  return id;
}

export const realEnvironment: Environment = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after: afterRealMs,
  random: () => Math.random(),
  id: randomId,
};

/** It resolves early if `signal` is aborted. */
export function sleep(env: Environment, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const stopTimer = env.after(Math.max(0, ms), wake);
    signal?.addEventListener('abort', cut);
    function wake(): void {
      signal?.removeEventListener('abort', cut);
      resolve();
    }
    function cut(): void {
      stopTimer();
      wake();
    }
  });
}

export function iso(atMs: number): string {
  return new Date(atMs).toISOString();
}

/** The same for equal values, whatever the order of their keys. */
export function digestOf(value: Json): string {
  return hash('sha256', canonical(value), 'base64url');
}
