// The transcript's turns, their sizes, and the two ways in which they are rewritten: compaction and refusal.
import type { LanguageModelV4Message } from '@ai-sdk/provider';
import type { Outcome } from '../../guardrails/types.ts';
import { filesOf, type TurnFile } from '../../harness/models/files.ts';
import { delimit, splitDelimited } from '../../harness/tools/delimiter.ts';
import { cutContent, headAndTail } from '../../harness/tools/evidence.ts';
import { messagesOf, type Origin, type Part } from '../../harness/models/history.ts';
import { estimateTokens, textsOf } from '../../harness/models/tokens.ts';
import type { Compaction } from '../journal/entries.ts';

export interface Result {
  actionId: string;
  text: string;
  outcome?: Outcome;
  evidenceId?: string;
  reader?: string;
  files?: TurnFile[];
}

/** `id` is that of the entry which brought it into the transcript. */
export type Turn = { id: number } & (
  | { kind: 'user'; runId: string; text: string; files?: TurnFile[] }
  /** Of a summary, `notes` is the part that the next one starts from. `isRefusal` marks input that was left out. */
  | { kind: 'note'; text: string; notes?: string; isRefusal?: true }
  | { kind: 'exchange'; parts: Part[]; results: Result[]; origin?: Origin }
);

export const PREVIEW_CHARS = 300;
const MARKER_CHARS = 100;
const TOKENS_A_MESSAGE = 8;
const TOKENS_A_FILE_LABEL = 50;

function tokensOf(messages: readonly LanguageModelV4Message[]): number {
  const texts = messages.flatMap(textsOf);
  return texts.reduce((sum, text) => sum + estimateTokens(text), messages.length * TOKENS_A_MESSAGE);
}

export function sizeOf(turns: readonly Turn[]): number {
  const files = turns.flatMap(filesOf);
  return files.reduce(
    (sum, { tokens, isCompacted }) => sum + TOKENS_A_FILE_LABEL + (isCompacted ? 0 : tokens),
    tokensOf(turns.flatMap((turn) => messagesOf(turn))),
  );
}

export function isPinned(turn: Turn, runId: string): boolean {
  return turn.kind === 'user' && turn.runId === runId;
}

export function withResultsCut(turn: Turn, chars: number): Turn {
  if (turn.kind !== 'exchange') return turn;
  const results = turn.results.map((result) => {
    if (result.text.length <= chars + MARKER_CHARS) return result;
    const { evidenceId, reader = 'read_evidence' } = result;
    const gap = evidenceId ? `shortened: ${reader} has all of ${evidenceId}` : 'shortened';
    return { ...result, text: shortened(result.text, chars, gap) };
  });
  return { ...turn, results };
}

/** Cuts the content and Detent's words around it apart, so that the content stays between its tags. */
function shortened(text: string, chars: number, gap: string): string {
  const cut = (part: string): string =>
    part.length <= chars + MARKER_CHARS ? part : headAndTail(part, chars, () => gap);
  const parts = splitDelimited(text);
  if (!parts) return cut(text);
  const isShort = parts.content.length <= chars + MARKER_CHARS;
  const { content, note } = cutContent(parts.content, isShort ? Infinity : chars, () => `\n${gap}`);
  return (
    cut(parts.before) +
    delimit(content) +
    (note && !parts.after.includes(note) ? note : '') +
    cut(parts.after)
  );
}

/** Keeps only the names of its files. */
function withFilesCompacted(turn: Turn): Turn {
  if (filesOf(turn).length === 0 || turn.kind === 'note') return turn;
  const named = <Holder extends { files?: TurnFile[] }>(holder: Holder): Holder => ({
    ...holder,
    files: holder.files?.map((file) => ({ ...file, isCompacted: true })),
  });
  return turn.kind === 'user' ? named(turn) : { ...turn, results: turn.results.map(named) };
}

export function compacted(
  turns: readonly Turn[],
  { previewThrough, summary, resultChars }: Compaction,
  runId: string,
): Turn[] {
  const cut = turns.map((turn) =>
    turn.id <= previewThrough && !isPinned(turn, runId)
      ? withResultsCut(withFilesCompacted(turn), PREVIEW_CHARS)
      : withResultsCut(turn, resultChars ?? Infinity),
  );
  if (!summary) return cut;
  const { through, notes, facts } = summary;
  // The notes were written from content, and may repeat what was planted in it.
  const text = `The earlier history was compacted into these notes.\n\n${delimit(notes)}\n\n${facts}`;
  return [
    ...cut.filter((turn) => turn.id <= through && isPinned(turn, runId)),
    { id: through, kind: 'note', text, notes },
    ...cut.filter((turn) => turn.id > through),
  ];
}

const LEFT_OUT = "is left out, because the model's provider refused a request that held it.";

/**
 * Leaves out the input that a provider refused, which would otherwise fail every later request of the session.
 * That is whatever followed its last reply: the user's messages if there are any, and else that reply's results.
 * On a second refusal in a row, both go.
 */
export function withoutRefusedInput(turns: readonly Turn[], id: number): Turn[] {
  const last = turns.findLastIndex((turn) => turn.kind === 'exchange');
  const kept = turns.slice(0, last + 1);
  const unanswered = turns.slice(last + 1);
  const hasMessage = unanswered.some((turn) => turn.kind === 'user');
  const isRepeated = unanswered.some((turn) => turn.kind === 'note' && turn.isRefusal);

  const exchange = kept[last];
  if (exchange?.kind === 'exchange' && (!hasMessage || isRepeated)) {
    const results = exchange.results.map((result) => ({
      ...result,
      files: undefined,
      text: `${result.outcome ? `Outcome: ${result.outcome}. ` : ''}The result ${LEFT_OUT}`,
    }));
    kept[last] = { ...exchange, results };
  }
  kept.push(...unanswered.filter((turn) => turn.kind === 'note' && turn.notes !== undefined));
  if (hasMessage)
    kept.push({ id, kind: 'note', text: `A message from the user ${LEFT_OUT}`, isRefusal: true });
  return kept;
}
