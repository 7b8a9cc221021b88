import { DetentError } from '../../guardrails/errors.ts';
import { isJsonObject } from '../../guardrails/json.ts';

/** The version of everything that Detent stores: tables, keys and documents. */
export const FORMAT = 1;

export function refuseNewer(format: number, what: string): void {
  if (format <= FORMAT) return;
  throw new DetentError(
    'unsupported_format',
    `${what} is in format ${format}, and this Detent reads up to ${FORMAT}. Upgrade Detent. Nothing was changed.`,
  );
}

export class CorruptError extends DetentError {
  constructor(what: string, cause?: unknown, remedy = 'Restore it from a backup, or delete the session.') {
    super('unsupported_format', `${what} is corrupt, and was left untouched. ${remedy}`, { cause });
  }
}

export function encode(document: object): string {
  return JSON.stringify({ format: FORMAT, ...document });
}

/** Reads what `encode` wrote. The format version vouches for the shape. */
export function decode<Document extends object>(text: string, what: string): Document {
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch (error) {
    throw new CorruptError(what, error);
  }
  if (!isJsonObject(parsed) || typeof parsed.format !== 'number') throw new CorruptError(what);
  const { format, ...document } = parsed;
  refuseNewer(format, what);
  return document as Document;
}

function faultOf(text: string): unknown {
  try {
    decode(text, 'A document');
    return undefined;
  } catch (error) {
    return error;
  }
}

export function isCorrupt(text: string): boolean {
  return faultOf(text) instanceof CorruptError;
}

export function isNewer(text: string): boolean {
  return faultOf(text) !== undefined && !isCorrupt(text);
}
