// The one place that decides what a provider is sent of a session's earlier replies.
import { createHash, type Hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type {
  LanguageModelV4FunctionTool,
  LanguageModelV4Message,
  LanguageModelV4Prompt,
  SharedV4ProviderOptions,
} from '@ai-sdk/provider';
import type { JsonObject } from '../../guardrails/types.ts';
import { escapeImitations, FROM_DETENT } from '../tools/delimiter.ts';
import { type Contents, type TurnFile, withFiles } from './files.ts';
import { hostFieldsOf, isInThinkTag } from './host-fields.ts';
import type { ModelReply, ReplyPart } from './reply.ts';

/** A part of a stored reply. A call's `id` is Detent's own, and `hostId` is the one that the provider gave it. */
export type Part = { providerOptions?: SharedV4ProviderOptions } & (
  | { type: 'text' | 'reasoning'; text: string }
  | { type: 'call'; id: string; hostId?: string; name: string; input: JsonObject }
);

/** Where a reply came from. Replies stored in format 1 have none. */
export interface Origin {
  /** As `provider:model`. */
  model: string;
  /** Of a reply with signed reasoning: a digest of the request that it answered. */
  binding?: string;
  /** The ids of the files that the model would not take, and answered without. */
  refusedFiles?: string[];
}

/** A reply, and the results of its actions in their order. */
export interface Exchange {
  kind: 'exchange';
  parts: Part[];
  results: readonly { text: string; files?: TurnFile[] }[];
  origin?: Origin;
}

/** A turn must not be changed once it has been sent, because its messages are cached by its identity. */
export type HistoryTurn = { kind: 'user' | 'note'; text: string; files?: TurnFile[] } | Exchange;

/** What a request holds before its history. */
export interface Prefix {
  prompt: LanguageModelV4Prompt;
  tools: LanguageModelV4FunctionTool[];
  /** Part of the binding, because a provider's package may leave the tools out when their use is off. */
  toolUse: 'auto' | 'none';
}

/**
 * - `verbatim`: with its reasoning, the provider's metadata and the provider's call ids.
 * - `withoutReasoning`: the text and the calls, with the provider's call ids.
 * - `portable`: the text and the calls, with nine characters of Detent's call ids, which every provider accepts.
 */
type Form = 'verbatim' | 'withoutReasoning' | 'portable';

/**
 * The prompt for `model`, and a function that readies its reply to be stored. Reasoning goes back only to the model that wrote
 * it, and signed reasoning only while everything before it in the request is unchanged.
 */
export function replay(
  model: string,
  prefix: Prefix,
  history: readonly HistoryTurn[],
  { withReasoning = true, contents = new Map() }: { withReasoning?: boolean; contents?: Contents } = {},
): { prompt: LanguageModelV4Prompt; record: (parts: ReplyPart[]) => Pick<ModelReply, 'parts' | 'origin'> } {
  const { prompt, tools, toolUse } = prefix;
  const basis = { model, withReasoning, prompt, tools, toolUse };
  const [first = prefix] = history;
  const last = answered.get(first);
  // It is this request's alone until its reply is recorded.
  answered.delete(first);
  const request = contents.size === 0 && last?.leadsTo(basis, history) ? last : new GrowingRequest(basis);
  request.extend(history, contents);
  return {
    prompt: [...request.prompt],
    record(parts) {
      // Which files are sent is decided afresh for each request, and their contents are too large to keep.
      if (contents.size === 0) answered.set(first, request);
      return {
        parts: withUsableIds(parts, model, request.hostIds),
        origin: isSigned(parts) ? { model, binding: request.digest() } : { model },
      };
    },
  };
}

/** All that a request depends on, but for its history. */
type Basis = Prefix & { model: string; withReasoning: boolean };

/** Each session's last answered request, by its first turn. The next one most often only adds to it. */
const answered = new WeakMap<object, GrowingRequest>();

/** A request that turns are added to. No turn is read or hashed twice, so a step costs the same however long the session. */
class GrowingRequest {
  readonly prompt: LanguageModelV4Prompt;
  /** The ids that providers gave the calls of its turns. */
  readonly hostIds = new Set<string | undefined>();
  readonly #basis: Basis;
  readonly #turns: HistoryTurn[] = [];
  #hash: Hash | undefined;
  #hashedMessages = 0;

  constructor(basis: Basis) {
    this.#basis = basis;
    this.prompt = [...basis.prompt];
  }

  /** Whether that request starts with all of this one. */
  leadsTo(basis: Basis, history: readonly HistoryTurn[]): boolean {
    const turns = this.#turns;
    for (let index = 0; index < turns.length; index++) if (turns[index] !== history[index]) return false;
    return isDeepStrictEqual(basis, this.#basis);
  }

  /** Adds the turns of that history which it lacks. */
  extend(history: readonly HistoryTurn[], contents: Contents): void {
    for (const turn of history.slice(this.#turns.length)) {
      const messages = messagesOf(turn, turn.kind === 'exchange' ? this.#formOf(turn) : 'verbatim');
      this.prompt.push(...(contents.size > 0 ? withFiles(turn, messages, contents) : messages));
      this.#turns.push(turn);
      if (turn.kind !== 'exchange') continue;
      for (const part of turn.parts) if (part.type === 'call') this.hostIds.add(part.hostId);
    }
  }

  /** Of the request so far. Nothing is hashed until this is called. */
  digest(): string {
    const { tools, toolUse } = this.#basis;
    const hash = (this.#hash ??= createHash('sha256').update(JSON.stringify([tools, toolUse])));
    for (const message of this.prompt.slice(this.#hashedMessages)) hash.update(JSON.stringify(message));
    this.#hashedMessages = this.prompt.length;
    return hash.copy().digest('base64url').slice(0, 22);
  }

  #formOf({ origin, parts }: Exchange): Form {
    const { model, withReasoning } = this.#basis;
    if (origin && origin.model !== model) return 'portable';
    // With no origin the model is presumed to be the same, since some refuse a call without its reasoning.
    const isValid = origin ? !origin.binding || origin.binding === this.digest() : !isSigned(parts);
    return isValid && withReasoning ? 'verbatim' : 'withoutReasoning';
  }
}

/** Whether leaving the reasoning out would change what is sent of this history. */
export function holdsReasoning(history: readonly HistoryTurn[]): boolean {
  return history.some(
    (turn) =>
      turn.kind === 'exchange' &&
      turn.parts.some((part) => part.type === 'reasoning' || part.providerOptions),
  );
}

/** Keeps each id that the provider gave a call, unless it could not be sent back. Hosts omit and repeat ids. */
function withUsableIds(
  parts: ReplyPart[],
  model: string,
  earlier: ReadonlySet<string | undefined>,
): ReplyPart[] {
  const given = new Set<string | undefined>();
  const isTaken = (id: string): boolean => given.has(id) || earlier.has(id);

  function usable(id: string): string | undefined {
    // Mistral's models accept only nine letters and digits, even where their server has just made a longer id.
    if (!id || (/stral|[mp]ixtral/i.test(model) && !/^[a-z\d]{9}$/i.test(id))) return undefined;
    // Kimi reads its own ids, such as `functions.pay:0`, and stops calling tools if they lose that form.
    const [, stem, count] = /^(.+:)(\d{1,9})$/.exec(id) ?? [];
    if (!stem) return isTaken(id) ? undefined : id;
    let number = Number(count);
    while (isTaken(stem + number)) number++;
    return stem + number;
  }

  return parts.map((part) => {
    if (part.type !== 'call') return part;
    const { hostId: written = '', ...call } = part;
    const hostId = usable(written);
    given.add(hostId);
    return hostId ? { ...call, hostId } : call;
  });
}

/**
 * Claude's thinking carries a signature over the request, through whichever host it comes. Gemini's thought
 * signatures and OpenAI's encrypted reasoning depend on the model alone, and Gemini refuses a call without its own.
 */
function isSigned(parts: readonly Pick<Part, 'providerOptions'>[]): boolean {
  return parts.some(({ providerOptions }) => {
    const metadata = providerOptions ? JSON.stringify(providerOptions) : '';
    return (
      /"(signature|redactedData)":"|"anthropic-claude/.test(metadata) && !/"google-gemini/.test(metadata)
    );
  });
}

const cache = new WeakMap<HistoryTurn, Partial<Record<Form, LanguageModelV4Message[]>>>();

/** A call and its result are always in one turn, so any run of turns makes a valid prompt. */
export function messagesOf(turn: HistoryTurn, form: Form = 'verbatim'): LanguageModelV4Message[] {
  let forms = cache.get(turn);
  if (!forms) cache.set(turn, (forms = {}));
  return (forms[form] ??=
    turn.kind === 'exchange'
      ? exchangeMessages(turn, form)
      : [userMessage(turn.kind === 'note' ? `${FROM_DETENT} ${turn.text}` : escapeImitations(turn.text))]);
}

function exchangeMessages({ parts, results }: Exchange, form: Form): LanguageModelV4Message[] {
  const calls = parts.filter((part) => part.type === 'call');
  const idOf = ({ id, hostId }: (typeof calls)[number]): string =>
    (form === 'portable' ? undefined : hostId) ?? id.slice(-9);

  const content = (form === 'verbatim' ? parts : withoutReasoning(parts)).map((part) => {
    const metadata = part.providerOptions && { providerOptions: part.providerOptions };
    if (part.type === 'call') {
      const input = wellFormedInput(part.input);
      return { type: 'tool-call' as const, toolCallId: idOf(part), toolName: part.name, input, ...metadata };
    }
    if (isInThinkTag(part)) return { type: 'text' as const, text: wellFormed(`<think>${part.text}</think>`) };
    return { type: part.type, text: wellFormed(part.text), ...metadata };
  });
  const reply: LanguageModelV4Message = { role: 'assistant', content };
  const hostFields = form === 'verbatim' && hostFieldsOf(parts);
  if (hostFields) reply.providerOptions = hostFields;
  if (results.length === 0) return [reply];

  // With `protocol: 'json'` the actions were text, and so are their results.
  if (calls.length === 0) {
    const texts = results.map(({ text }) => text).join('\n\n');
    return [reply, userMessage(`${FROM_DETENT} The results of your actions, in order:\n\n${texts}`)];
  }
  const outputs = calls.map((call, index) => ({
    type: 'tool-result' as const,
    toolCallId: idOf(call),
    toolName: call.name,
    output: { type: 'text' as const, value: wellFormed(results[index]?.text) },
  }));
  return [reply, { role: 'tool', content: outputs }];
}

/** The metadata goes too: it holds signatures, and the ids of items that refer to the reasoning. */
function withoutReasoning(parts: Part[]): Part[] {
  return parts
    .filter((part) => part.type === 'call' || (part.type === 'text' && part.text.trim() !== ''))
    .map((part) => ({ ...part, providerOptions: undefined }));
}

function userMessage(text: string): LanguageModelV4Message {
  return { role: 'user', content: [{ type: 'text', text: wellFormed(text) }] };
}

/** Providers refuse half a surrogate pair, and would do so for the rest of the session. */
function wellFormed(text = ''): string {
  return text.toWellFormed();
}

/** `JSON.stringify` writes half a pair as an escape, and a whole one as it is. */
function wellFormedInput(input: JsonObject): JsonObject {
  const json = JSON.stringify(input);
  if (!json.includes('\\ud')) return input;
  const mended = json.replaceAll(/\\(?:\\|ud[89a-f]..)/g, (escape) =>
    escape.length > 2 ? '\uFFFD' : escape,
  );
  return JSON.parse(mended) as JsonObject;
}
