import type {
  LanguageModelV4StreamPart,
  LanguageModelV4ToolCall,
  SharedV4ProviderMetadata,
  SharedV4ProviderOptions,
} from '@ai-sdk/provider';
import type { Origin } from './history.ts';
import { HostFields, IN_THINK_TAG } from './host-fields.ts';
import { ThinkSplitter, type TextKind } from './think.ts';

/** Plain JSON. `providerOptions` holds signatures and the like, and goes back to the provider unchanged. */
export type ReplyPart =
  | { type: 'text'; text: string; providerOptions?: SharedV4ProviderOptions }
  | { type: 'reasoning'; text: string; providerOptions?: SharedV4ProviderOptions }
  | {
      type: 'call';
      hostId?: string;
      name: string;
      args: string;
      cutOff?: true;
      providerOptions?: SharedV4ProviderOptions;
    };

export interface ModelReply {
  parts: ReplyPart[];
  /** The reply ended on the output limit. */
  cutOff: boolean;
  origin: Origin;
}

/** OpenAI's Responses API labels what the model says while it works, as opposed to its final answer. */
function isCommentary(metadata: SharedV4ProviderMetadata = {}): boolean {
  return Object.values(metadata).some(({ phase }) => phase === 'commentary');
}

/** What a reply says, without its reasoning and its calls. Commentary counts only beside a call. */
export function textIn(parts: readonly ReplyPart[]): string {
  const hasCall = parts.some((part) => part.type === 'call');
  return parts
    .map((part) =>
      part.type === 'text' && (hasCall || !isCommentary(part.providerOptions)) ? part.text : '',
    )
    .join('');
}

export const REPLY_LIMITS = { characters: 8 * 1024 * 1024, parts: 10_000, chunks: 1_000_000 };

interface TextDraft {
  type: TextKind;
  text: string;
  metadata?: SharedV4ProviderMetadata;
}

interface CallDraft {
  type: 'call';
  id: string;
  name: string;
  /** The arguments as they were streamed. */
  text: string;
  /** The arguments as the provider package gave them when it closed the call. */
  finalText?: string;
  providerExecuted?: boolean;
  metadata?: SharedV4ProviderMetadata;
}

type Draft = TextDraft | CallDraft;

/** Gathers the chunks of one stream into the parts of a reply, in the order that they began. */
export class ReplyBuilder {
  readonly #onDelta: (kind: TextKind, text: string) => void;
  readonly #drafts: Draft[] = [];
  readonly #blocks = new Map<string, TextDraft>();
  /** Several calls can be open under one id: providers repeat and omit them. */
  readonly #openCalls = new Map<string, CallDraft[]>();
  readonly #splitter = new ThinkSplitter((kind, text) => this.#writeSplit(kind, text));
  readonly #hostFields = new HostFields();
  #textBlock: TextDraft | undefined;
  #thinkBlock: TextDraft | undefined;
  #lastWritten: Draft | undefined;
  #characters = 0;
  #chunks = 0;

  constructor(onDelta: (kind: TextKind, text: string) => void) {
    this.#onDelta = onDelta;
  }

  get isTooLarge(): boolean {
    return (
      this.#characters + this.#hostFields.characters > REPLY_LIMITS.characters ||
      this.#drafts.length > REPLY_LIMITS.parts ||
      this.#chunks > REPLY_LIMITS.chunks
    );
  }

  get refusal(): string {
    return this.#hostFields.refusal;
  }

  /** All that the model has written so far. */
  get texts(): string[] {
    return this.#drafts.map((draft) => (draft.type === 'call' ? draft.name + draft.text : draft.text));
  }

  add(chunk: LanguageModelV4StreamPart): void {
    if (chunk.type === 'raw') return this.#hostFields.read(chunk.rawValue);
    this.#chunks++;
    switch (chunk.type) {
      case 'text-start':
        return this.#annotate(this.#startBlock('text', chunk.id), chunk.providerMetadata);
      case 'text-delta':
        this.#textBlock = this.#block('text', chunk.id);
        this.#splitter.write(chunk.delta);
        return this.#annotate(this.#textBlock, chunk.providerMetadata);
      case 'text-end':
        return this.#annotate(this.#block('text', chunk.id), chunk.providerMetadata);
      case 'reasoning-start':
        return this.#annotate(this.#startBlock('reasoning', chunk.id), chunk.providerMetadata);
      case 'reasoning-delta':
        this.#write(this.#block('reasoning', chunk.id), chunk.delta);
        return this.#annotate(this.#block('reasoning', chunk.id), chunk.providerMetadata);
      case 'reasoning-end':
        return this.#annotate(this.#block('reasoning', chunk.id), chunk.providerMetadata);
      case 'tool-input-start': {
        const call = this.#startCall(chunk.id, chunk.toolName);
        call.providerExecuted = chunk.providerExecuted;
        this.#openCalls.set(chunk.id, [...(this.#openCalls.get(chunk.id) ?? []), call]);
        return this.#annotate(call, chunk.providerMetadata);
      }
      case 'tool-input-delta': {
        const call = this.#openCalls.get(chunk.id)?.at(-1);
        if (call) this.#write(call, chunk.delta);
        return;
      }
      case 'tool-call':
        return this.#closeCall(chunk);
      default:
        return;
    }
  }

  finish(cutOff: boolean): ReplyPart[] {
    this.#splitter.end();
    this.#noteReasoningForm();
    const parts: ReplyPart[] = [];
    // The limit fell in the part that was written last; any part after that one had only been announced.
    let isAtEnd = this.#lastWritten === undefined;
    for (const draft of this.#drafts) {
      isAtEnd ||= draft === this.#lastWritten;
      const part = draft.type === 'call' ? callPart(draft, cutOff && isAtEnd) : textPart(draft);
      if (!part) continue;
      // Through JSON, so that a part is the same before and after it is stored.
      if (draft.metadata) part.providerOptions = JSON.parse(JSON.stringify(draft.metadata));
      parts.push(part);
    }
    return parts;
  }

  #noteReasoningForm(): void {
    const host = this.#hostFields.reasoningForm;
    if (!host) return;
    let first = this.#drafts.find((draft) => draft.type === 'reasoning' && draft !== this.#thinkBlock);
    // Encrypted details come with no text.
    if (!first) this.#drafts.unshift((first = { type: 'reasoning', text: '' }));
    this.#annotate(first, { host });
  }

  #startBlock(type: TextKind, id: string): TextDraft {
    const block: TextDraft = { type, text: '' };
    this.#drafts.push(block);
    this.#blocks.set(type + id, block);
    return block;
  }

  #block(type: TextKind, id: string): TextDraft {
    return this.#blocks.get(type + id) ?? this.#startBlock(type, id);
  }

  #startCall(id: string, name: string): CallDraft {
    const call: CallDraft = { type: 'call', id, name, text: '' };
    this.#drafts.push(call);
    this.#characters += name.length;
    this.#lastWritten = call;
    return call;
  }

  #closeCall({
    toolCallId,
    toolName,
    input,
    providerExecuted,
    providerMetadata,
  }: LanguageModelV4ToolCall): void {
    const open = this.#openCalls.get(toolCallId) ?? [];
    const index = open.findIndex((call) => call.name === toolName);
    let call = index >= 0 ? open.splice(index, 1)[0] : undefined;
    if (!call) {
      call = this.#startCall(toolCallId, toolName);
      this.#write(call, input);
    }
    this.#characters += Math.max(0, input.length - call.text.length);
    call.finalText = input;
    call.providerExecuted ||= providerExecuted;
    this.#annotate(call, providerMetadata);
  }

  #writeSplit(kind: TextKind, text: string): void {
    if (!this.#textBlock) return;
    if (kind === 'text') return this.#write(this.#textBlock, text);
    if (!this.#thinkBlock) {
      this.#thinkBlock = { type: 'reasoning', text: '', metadata: IN_THINK_TAG };
      this.#drafts.splice(this.#drafts.indexOf(this.#textBlock), 0, this.#thinkBlock);
    }
    this.#write(this.#thinkBlock, text);
  }

  #write(draft: Draft, text: string): void {
    if (!text) return;
    draft.text += text;
    this.#characters += text.length;
    this.#lastWritten = draft;
    // Commentary is not streamed, since a reader would take it for the start of the answer.
    if (draft.type !== 'call' && !isCommentary(draft.metadata)) this.#onDelta(draft.type, text);
  }

  /** A part's metadata can come in pieces: an id when it starts, a signature when it ends. */
  #annotate(draft: Draft, metadata: SharedV4ProviderMetadata | undefined): void {
    if (!metadata) return;
    this.#characters += JSON.stringify(metadata).length;
    for (const [provider, values] of Object.entries(metadata)) {
      draft.metadata = { ...draft.metadata, [provider]: { ...draft.metadata?.[provider], ...values } };
    }
  }
}

function textPart({ type, text, metadata }: TextDraft): ReplyPart | undefined {
  // Redacted thinking and bare signatures have no text, and must still go back.
  return text || metadata ? { type, text } : undefined;
}

function callPart(call: CallDraft, metLimit: boolean): ReplyPart | undefined {
  if (call.providerExecuted) return undefined;
  // Judged on the streamed text: provider packages close a call that was cut short, and fill in `{}`.
  if ((metLimit || call.finalText === undefined) && !isWholeObject(call.text)) {
    return { type: 'call', hostId: call.id, name: call.name, args: call.text, cutOff: true };
  }
  return { type: 'call', hostId: call.id, name: call.name, args: call.finalText ?? call.text };
}

function isWholeObject(text: string): boolean {
  try {
    return typeof JSON.parse(text) === 'object';
  } catch {
    return false;
  }
}
