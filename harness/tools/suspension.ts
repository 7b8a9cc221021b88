import { z } from 'zod';
import { DetentError } from '../../guardrails/errors.ts';
import { clip, describeFaults } from '../../guardrails/wording.ts';
import { type Suspend, Suspension } from './tool.ts';

/** The note is kept in the snapshot. */
const NOTE_CHARS = 200;

const options = z.strictObject({ timeoutMs: z.number().positive().optional(), note: z.string().optional() });

/** Makes the `suspend` that a tool gets. `longestMs` is both its default and its limit. */
export function suspendUpTo(longestMs: number): Suspend {
  return (given = {}) => {
    const { data, error } = options.safeParse(given);
    if (error)
      throw new DetentError('invalid_input', `Invalid options for suspend. ${describeFaults(error.issues)}.`);
    const { timeoutMs = longestMs, note } = data;
    if (timeoutMs <= longestMs) return new Suspension(Math.ceil(timeoutMs), note && clip(note, NOTE_CHARS));
    throw new DetentError(
      'too_large',
      `A call cannot be suspended for ${timeoutMs} ms, past the limit of ${longestMs}. Raise limits.suspendMs.`,
    );
  };
}
