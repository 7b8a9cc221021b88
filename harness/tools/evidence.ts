// What a call's result looks like: as it is stored, and as the model sees it.
import { isJsonObject } from '../../guardrails/json.ts';
import type { Json, JsonObject, Outcome, ReceiptLine } from '../../guardrails/types.ts';
import type { MemoEntries } from './memo.ts';
import type { Artifact } from './tool.ts';

export interface CallResult {
  outcome: 'succeeded' | 'simulated' | 'failed' | 'timed_out';
  summary: string;
  output?: Json;
  /** See `Finding.textField`. */
  textField?: string;
  error?: string;
  /** The `name` and own fields of what the tool threw, for a workflow's `onError`. The journal does not keep them. */
  thrown?: JsonObject;
  artifacts?: Artifact[];
  durationMs?: number;
  /** Of a failure: `none` is proof that nothing was applied, and `unknown` follows a throw. */
  effect?: 'none' | 'unknown';
  terminal?: true;
  /** What the call changed in the session's memo. */
  memo?: MemoEntries;
  /** The receipt of the child run that did the work. */
  changes?: ReceiptLine[];
  /** That whole run. */
  childRun?: object;
  /** Who reported it, if the tool itself did not. The tool's own result may still arrive. */
  source?: 'person' | 'reconcile';
}

export function textOf(output: Json | undefined): string {
  return typeof output === 'string' ? output : (JSON.stringify(output) ?? '');
}

/** The text of an output that the model reads, and that the offsets of `read_evidence` count in. */
export function bodyOf(output: Json | undefined, textField: string | undefined): string {
  const text = textField !== undefined && isJsonObject(output) ? output[textField] : undefined;
  return typeof text === 'string' ? text : textOf(output);
}

/** The beginning and the end of a long text, with what `gap` says of the part between them. */
export function headAndTail(
  text: string,
  chars: number,
  gap: (from: number, count: number) => string,
): string {
  if (text.length <= chars) return text;
  const head = Math.ceil(chars * 0.6);
  const count = text.length - chars;
  return `${text.slice(0, head)}\n[… ${gap(head, count)} …]\n${text.slice(head + count)}`.toWellFormed();
}

export interface Shown {
  evidenceId: string;
  outcome: Outcome;
  summary: string;
  output?: Json;
  textField?: string;
  error?: string;
  notes?: string[];
  /** The name under which the model has `read_evidence`. */
  reader?: string;
}

/** The tool result that the model reads: the evidence id, then the output as it was returned. */
export function shownText(
  { evidenceId, outcome, summary, output, textField, error, notes = [], reader = 'read_evidence' }: Shown,
  chars: number,
): string {
  const body = headAndTail(
    bodyOf(output, textField),
    chars,
    (from, count) => `${count} characters left out: ${reader} has them, in ${evidenceId} from offset ${from}`,
  );
  // With a `textField`, the summary stands for the output's other fields.
  const success = textField === undefined ? [body || '(no output)'] : [summary, body];
  const lines = outcome === 'succeeded' ? success : [`${outcome}: ${summary}`, error, body];
  return [`[${evidenceId}] ${lines.filter(Boolean).join('\n')}`, ...notes].join('\n\n');
}
