// What a call's result looks like: as it is stored, and as the model sees it.
import type { Json, Outcome } from '../../guardrails/types.ts';
import type { MemoEntries } from './memo.ts';
import type { Artifact } from './tool.ts';

export interface CallResult {
  outcome: 'succeeded' | 'simulated' | 'failed' | 'timed_out';
  summary: string;
  output?: Json;
  error?: string;
  artifacts?: Artifact[];
  durationMs?: number;
  /** Of a failure: `none` is proof that nothing was applied, and `unknown` follows a throw. */
  effect?: 'none' | 'unknown';
  terminal?: true;
  /** What the call changed in the session's memo. */
  memo?: MemoEntries;
  /** It comes from a person or from `reconcile`, and the call's own result may still arrive. */
  isHearsay?: true;
}

export function textOf(output: Json | undefined): string {
  return typeof output === 'string' ? output : (JSON.stringify(output) ?? '');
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
  error?: string;
  notes?: string[];
  /** The name under which the model has `read_evidence`. */
  reader?: string;
}

/** The tool result that the model reads: the evidence id, then the output as it was returned. */
export function shownText(
  { evidenceId, outcome, summary, output, error, notes = [], reader = 'read_evidence' }: Shown,
  chars: number,
): string {
  const body = headAndTail(
    textOf(output),
    chars,
    (from, count) => `${count} characters left out: ${reader} has them, in ${evidenceId} from offset ${from}`,
  );
  const result =
    outcome === 'succeeded'
      ? body || '(no output)'
      : [`${outcome}: ${summary}`, error, body].filter(Boolean).join('\n');
  return [`[${evidenceId}] ${result}`, ...notes].join('\n\n');
}
