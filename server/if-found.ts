import { DetentError } from 'detent';

/** What the runtime found, or nothing in place of its `not_found`. */
export async function ifFound<Value>(lookup: Promise<Value>): Promise<Value | undefined> {
  try {
    return await lookup;
  } catch (error) {
    if (error instanceof DetentError && error.code === 'not_found') return undefined;
    throw error;
  }
}
