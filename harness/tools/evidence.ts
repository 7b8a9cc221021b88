// What a call's result looks like: as it is stored, and as the model sees it.
import { isJsonObject } from '../../guardrails/json.ts';
import type { Json, JsonObject, Outcome, ReceiptLine } from '../../guardrails/types.ts';
import type { KeptArtifact } from './artifacts.ts';
import { delimit, escapeImitations } from './delimiter.ts';
import type { MemoEntries } from './memo.ts';

export interface CallResult {
  outcome: 'succeeded' | 'simulated' | 'failed' | 'timed_out';
  summary: string;
  output?: Json;
  /** See `Finding.textField`. */
  textField?: string;
  error?: string;
  /** The `name` and own fields of what the tool threw, for a workflow's `onError`. The journal does not keep them. */
  thrown?: JsonObject;
  artifacts?: KeptArtifact[];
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
  countsAs?: 'failed' | 'simulated';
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

/** Like `headAndTail`, but the gap is only marked, and `note` says what is missing from outside the content. */
export function cutContent(
  text: string,
  chars: number,
  describe: (from: number, count: number) => string,
): { content: string; note?: string } {
  let note: string | undefined;
  const content = headAndTail(text, chars, (from, count) => {
    note = describe(from, count);
    return 'cut';
  });
  return { content, note };
}

/** The tool result that the model reads: the evidence id, the delimited content, and then Detent's notes. */
export function shownText(
  { evidenceId, outcome, summary, output, textField, error, notes = [], reader = 'read_evidence' }: Shown,
  chars: number,
): string {
  const { content: body, note } = cutContent(
    bodyOf(output, textField),
    chars,
    (from, count) => `${count} characters left out: ${reader} has them, in ${evidenceId} from offset ${from}`,
  );
  const said = (): { own?: string; content: (string | undefined)[] } => {
    // With a `textField`, the summary stands for the output's other fields.
    if (outcome === 'succeeded') return { content: [textField === undefined ? undefined : summary, body] };
    // Of a call that never ran, the error is Detent's own advice.
    if (outcome === 'invalid') return { own: joined([`${outcome}: ${summary}`, error]), content: [] };
    // The summary of an output is the tool's, or quotes it.
    if (output !== undefined && outcome !== 'simulated') {
      return { own: `${outcome}:`, content: [summary, error, body] };
    }
    return { own: `${outcome}: ${summary}`, content: [error, body] };
  };
  const { own, content } = said();
  const block = joined(content) && delimit(joined(content));
  const result = joined([own && escapeImitations(own), block, note]) || '(no output)';
  return [`[${evidenceId}] ${result}`, ...notes.map(escapeImitations)].join('\n\n');
}

function joined(lines: (string | undefined)[]): string {
  return lines.filter(Boolean).join('\n');
}
