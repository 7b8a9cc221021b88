// The user's functions that see a text before it is stored, and the one way in which they are called.
import { z } from 'zod';
import { messageOf } from '../../guardrails/errors.ts';
import type { AnyContext, ReceiptLine, Scope, WithContext } from '../../guardrails/types.ts';
import { clip } from '../../guardrails/wording.ts';
import type { FileInfo } from '../files/file.ts';
import { within } from '../tools/within.ts';

export interface RunOfHook extends Scope {
  runId: string;
  sessionId: string;
}

/**
 * Returns nothing to pass the text, a string to replace it, or `{ refuse }` with a reason. `signal` is aborted
 * when its time is up, or its verdict is not wanted any more.
 */
export type Hook<Details, Context = AnyContext> = (
  text: string,
  details: { signal: AbortSignal } & WithContext<RunOfHook, Context> & Details,
) => HookResult | Promise<HookResult>;

export type HookResult = void | undefined | string | { refuse: string };

export interface HookDetails {
  input: { kind: 'request' | 'steer' | 'goal' | 'history'; files?: FileInfo[]; role?: 'user' | 'assistant' };
  toolResult: { kind: 'output' | 'error' | 'summary' | 'artifact' | 'note'; tool: string; callId: string };
  answer: { kind: 'answer' | 'question' | 'guarded' | 'commentary'; receipt: ReceiptLine[] };
}

/**
 * Each sees a text before it is stored, sent or streamed.
 *
 * @example
 * const hooks: Hooks = { input: (text) => text.replaceAll(/\d{16}/g, '[card]') };
 */
export type Hooks<Context = AnyContext> = { [Name in keyof HookDetails]?: Hook<HookDetails[Name], Context> };

const optionalHook = z.custom((value) => typeof value === 'function', 'Expected a function').optional();
export const hooksSchema = z.strictObject({
  input: optionalHook,
  toolResult: optionalHook,
  answer: optionalHook,
});

const resultSchema = z.union([z.undefined(), z.string(), z.object({ refuse: z.string() })]);
const REASON_CHARS = 1000;

/** A hook refused a text. With `isFault` it gave no verdict, and the text is held back all the same. */
export class Refusal extends Error {
  readonly isFault: boolean;

  constructor(message: string, isFault: boolean) {
    super(clip(message, REASON_CHARS));
    this.isFault = isFault;
  }
}

/** Gives the text that may be used, or throws a `Refusal`. */
export async function callHook<Details>(
  name: keyof Hooks,
  hook: Hook<Details>,
  text: string,
  details: RunOfHook & Details,
  { limitMs, signal }: { limitMs: number; signal?: AbortSignal },
): Promise<string> {
  const controller = new AbortController();
  let result: HookResult;
  try {
    const call = (): unknown => hook(text, { signal: controller.signal, ...details });
    const parsed = resultSchema.safeParse(await within(limitMs, call, signal));
    // A hook that returns `false` may well mean to refuse.
    if (!parsed.success) throw new Error('It must return nothing, a string or { refuse: reason }.');
    result = parsed.data;
  } catch (error) {
    controller.abort(error);
    throw new Refusal(`The ${name} hook failed: ${messageOf(error)}`, true);
  }
  if (typeof result === 'object') throw new Refusal(`The ${name} hook refused it: ${result.refuse}`, false);
  return result ?? text;
}

/** For `catch`: a refusal as a value. */
export function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}
