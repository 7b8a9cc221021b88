// The transcript's turns, and how each becomes messages. A call and its result are always in one turn.
import type { LanguageModelV4Message } from '@ai-sdk/provider';
import type { JsonObject } from '../../guardrails/types.ts';
import { headAndTail } from '../../harness/tools/evidence.ts';
import type { ReplyPart } from '../../harness/models/call.ts';
import { estimateTokens, textsOf } from '../../harness/models/tokens.ts';
import { FROM_DETENT } from '../../harness/planner/instructions.ts';
import type { Compaction, Part } from './entries.ts';

export interface Result {
  actionId: string;
  text: string;
  evidenceId?: string;
  reader?: string;
}

/** `id` is that of the entry which brought it into the transcript. */
export type Turn = { id: number } & (
  | { kind: 'user'; runId: string; text: string }
  /** Of a summary, `notes` is the part that the next one starts from. */
  | { kind: 'note'; text: string; notes?: string }
  | { kind: 'exchange'; parts: Part[]; results: Result[] }
);

export const PREVIEW_CHARS = 300;
const MARKER_CHARS = 100;
const TOKENS_A_MESSAGE = 8;

/** Some providers take only ids of exactly nine letters and digits. */
function wireId(id: string): string {
  return id.slice(-9);
}

/** Providers refuse half a surrogate pair, and would do so for the rest of the session. */
function sendable(text = ''): string {
  return text.toWellFormed();
}

/** `JSON.stringify` writes half a pair as an escape, and a whole one as it is. */
function sendableInput(input: JsonObject): JsonObject {
  const json = JSON.stringify(input);
  if (!json.includes('\\ud')) return input;
  const mended = json.replaceAll(/\\(?:\\|ud[89a-f]..)/g, (escape) =>
    escape.length > 2 ? '\uFFFD' : escape,
  );
  return JSON.parse(mended) as JsonObject;
}

function userMessage(text: string): LanguageModelV4Message {
  return { role: 'user', content: [{ type: 'text', text: sendable(text) }] };
}

/** What a reply says, without its reasoning and its calls. */
export function textIn(parts: readonly ReplyPart[]): string {
  return parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('');
}

export function messagesOf(turn: Turn): LanguageModelV4Message[] {
  if (turn.kind === 'user') return [userMessage(turn.text)];
  if (turn.kind === 'note') return [userMessage(`${FROM_DETENT} ${turn.text}`)];

  const content = turn.parts.map((part) => {
    if (part.type !== 'call')
      return { ...part, text: sendable(part.text) } as Part & ({ type: 'text' } | { type: 'reasoning' });
    const { id, name, input, providerOptions } = part;
    return {
      type: 'tool-call' as const,
      toolCallId: wireId(id),
      toolName: name,
      input: sendableInput(input),
      providerOptions,
    };
  });
  const reply: LanguageModelV4Message = { role: 'assistant', content };
  if (turn.results.length === 0) return [reply];

  const calls = turn.parts.filter((part) => part.type === 'call');
  // With `protocol: 'json'` the actions were text, and so are their results.
  if (calls.length === 0) {
    const results = turn.results.map(({ text }) => text).join('\n\n');
    return [reply, userMessage(`${FROM_DETENT} The results of your actions, in order:\n\n${results}`)];
  }
  const results = calls.map(({ id, name }, index) => ({
    type: 'tool-result' as const,
    toolCallId: wireId(id),
    toolName: name,
    output: { type: 'text' as const, value: sendable(turn.results[index]?.text) },
  }));
  return [reply, { role: 'tool', content: results }];
}

export function tokensOf(messages: readonly LanguageModelV4Message[]): number {
  const texts = messages.flatMap(textsOf);
  return texts.reduce((sum, text) => sum + estimateTokens(text), messages.length * TOKENS_A_MESSAGE);
}

export function sizeOf(turns: readonly Turn[]): number {
  return tokensOf(turns.flatMap(messagesOf));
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
    return { ...result, text: headAndTail(result.text, chars, () => gap) };
  });
  return { ...turn, results };
}

export function compacted(
  turns: readonly Turn[],
  { previewThrough, summary, resultChars }: Compaction,
  runId: string,
): Turn[] {
  const shortened = turns.map((turn) =>
    withResultsCut(turn, turn.id <= previewThrough ? PREVIEW_CHARS : (resultChars ?? Infinity)),
  );
  if (!summary) return shortened;
  const { through, notes, facts } = summary;
  const text = `The earlier history was compacted into these notes.\n\n${notes}\n\n${facts}`;
  return [
    ...shortened.filter((turn) => turn.id <= through && isPinned(turn, runId)),
    { id: through, kind: 'note', text, notes },
    ...shortened.filter((turn) => turn.id > through),
  ];
}
