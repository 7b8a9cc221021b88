import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { isDeeperThan } from '../../guardrails/json.ts';
import type { Json } from '../../guardrails/types.ts';

/** Past one of these, the refusal names it and changes nothing. */
export interface Limits {
  /** One input text, steer or session context. */
  inputBytes: number;
  /** The history that one start imports. */
  historyBytes: number;
  /** One image or PDF. */
  fileBytes: number;
  /** The files of one input, or of one result. */
  filesPerInput: number;
  /** Their sizes together. */
  fileBytesPerInput: number;
  /** The files in one request to a model. Past it, those of earlier turns are left out. */
  promptFileBytes: number;
  /** A fork or an export, which is built in memory, files included. */
  copyBytes: number;
  argumentBytes: number;
  argumentDepth: number;
  /** One result, with its artifacts, as stored. */
  resultBytes: number;
  /** How much of a result the model sees at once. */
  shownChars: number;
  /** For a tool that declares no `timeoutMs`. */
  toolTimeoutMs: number;
  modelSilenceMs: number;
  pluginSetupMs: number;
  /** For one call of an agent's hook. */
  hookMs: number;
  /** How long a webhook's receiver has to answer. */
  webhookMs: number;
  callsPerReply: number;
  queuedRuns: number;
  /** Messages, such as a steer or a result, that wait for one session to take them. */
  inboxMessages: number;
  /** The longest that a call may be suspended, and the default. */
  suspendMs: number;
  /** Levels of child runs below a root. */
  childDepth: number;
  /** The children of one run that may be unfinished at once. */
  childRuns: number;
  /** Of one run, and the length of each as `key:value`. */
  labels: number;
  labelChars: number;
  toolsPerAgent: number;
  /** A workflow's snapshot: its context, its actors and its timers. */
  workflowBytes: number;
  /** The actors that one workflow runs at once, itself included. */
  workflowActors: number;
  /** The transitions that a workflow takes without waiting for anything. */
  workflowTransitions: number;
}

const MIB = 1024 * 1024;

export const DEFAULT_LIMITS: Limits = {
  inputBytes: MIB,
  historyBytes: 8 * MIB,
  fileBytes: 20 * MIB,
  filesPerInput: 20,
  fileBytesPerInput: 100 * MIB,
  promptFileBytes: 12 * MIB,
  copyBytes: 384 * MIB,
  argumentBytes: MIB,
  argumentDepth: 64,
  resultBytes: 8 * MIB,
  shownChars: 24_000,
  toolTimeoutMs: 120_000,
  modelSilenceMs: 120_000,
  pluginSetupMs: 60_000,
  hookMs: 30_000,
  webhookMs: 15_000,
  callsPerReply: 64,
  queuedRuns: 100,
  inboxMessages: 1000,
  suspendMs: 30 * 24 * 3_600_000,
  childDepth: 5,
  childRuns: 64,
  labels: 16,
  labelChars: 200,
  toolsPerAgent: 10_000,
  workflowBytes: MIB,
  workflowActors: 1000,
  workflowTransitions: 10_000,
};

type SizeLimit = 'inputBytes' | 'historyBytes' | 'argumentBytes' | 'resultBytes';

export function checkSize(text: string, what: string, limits: Limits, limit: SizeLimit): void {
  const bytes = Buffer.byteLength(text);
  if (bytes <= limits[limit]) return;
  throw new DetentError(
    'too_large',
    `${what} is ${bytes} bytes, past the limit of ${limits[limit]}. Shorten it, or raise limits.${limit}.`,
  );
}

/** Gives a function that counts each piece of a copy and hands it back. It throws once they pass the limit. */
export function copyMeter(
  what: string,
  { copyBytes }: Limits,
): <Piece extends object>(piece: Piece) => Piece {
  let bytes = 0;
  return (piece) => {
    bytes += Buffer.byteLength(piece instanceof Uint8Array ? piece : JSON.stringify(piece));
    if (bytes <= copyBytes) return piece;
    throw new DetentError(
      'too_large',
      `${what} is past the limit of ${copyBytes} bytes. It is built in memory: raise limits.copyBytes if there is room.`,
    );
  };
}

/** A caller's value as it will be stored, so that it reads the same before and after a restart. */
export function checkedJson(value: unknown, what: string, limits: Limits, limit: SizeLimit): Json {
  if (isDeeperThan(value, limits.argumentDepth)) {
    throw new DetentError(
      'too_large',
      `${what} is nested deeper than ${limits.argumentDepth} levels. Flatten it, or raise limits.argumentDepth.`,
    );
  }
  let text: string | undefined;
  try {
    text = JSON.stringify(value);
  } catch (error) {
    throw new DetentError('invalid_input', `${what} must be plain JSON: ${messageOf(error)}.`);
  }
  if (text === undefined) throw new DetentError('invalid_input', `${what} must be plain JSON.`);
  checkSize(text, what, limits, limit);
  return JSON.parse(text) as Json;
}

export function checkLabels(labels: Record<string, string> = {}, limits: Limits): void {
  const entries = Object.entries(labels);
  if (entries.length > limits.labels) {
    throw new DetentError(
      'too_large',
      `A run can have ${limits.labels} labels, not ${entries.length}. Raise limits.labels.`,
    );
  }
  const long = entries.find((entry) => entry.join(':').length > limits.labelChars);
  if (!long) return;
  throw new DetentError(
    'too_large',
    `The label "${long[0]}" has over ${limits.labelChars} characters. Shorten it, or raise limits.labelChars.`,
  );
}
