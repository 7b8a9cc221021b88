import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4FinishReason,
  LanguageModelV4FunctionTool,
  LanguageModelV4Prompt,
  LanguageModelV4Reasoning,
  LanguageModelV4StreamPart,
  LanguageModelV4Text,
  LanguageModelV4ToolCall,
  LanguageModelV4Usage,
} from '@ai-sdk/provider';
import { DetentError } from '../../guardrails/errors.ts';
import { clip } from '../../guardrails/wording.ts';
import { NOT_DELIVERED, NOT_REFLECTED } from '../planner/objections.ts';
import { FROM_DETENT } from '../tools/delimiter.ts';
import { textsOf } from './tokens.ts';

/** An answer, or calls with optional commentary. A string `input` is sent as the raw argument text. */
export type ScriptedReply =
  | string
  | { text?: string; reasoning?: string; calls?: readonly { tool: string; input?: unknown }[] };

/** What the model was asked. */
export interface ScriptedRequest {
  prompt: LanguageModelV4Prompt;
  tools: LanguageModelV4FunctionTool[];
  /** How many replies the prompt already holds: 0 for a session's first. */
  turn: number;
}

export type Script =
  | readonly ScriptedReply[]
  | ((request: ScriptedRequest) => ScriptedReply | Promise<ScriptedReply>);

export interface ScriptedModel extends LanguageModelV4 {
  /** Every request so far. It stays empty when the script is a function. */
  readonly requests: ScriptedRequest[];
}

type Content = LanguageModelV4Text | LanguageModelV4Reasoning | LanguageModelV4ToolCall;

interface Generated {
  content: Content[];
  finishReason: LanguageModelV4FinishReason;
  usage: LanguageModelV4Usage;
}

/**
 * A model for tests that says what it is told to.
 *
 * A list is one conversation. The reply is chosen by position in the session, so every session starts at the
 * top, its later runs carry on down, and a restart changes nothing. For anything else, pass a function.
 *
 * @example
 * const model = scriptedModel([{ calls: [{ tool: 'lookup', input: { orderId: '7' } }] }, 'It has shipped.']);
 * const counter = scriptedModel(({ turn }) => `This is reply ${turn + 1}.`);
 */
export function scriptedModel(replies: Script): ScriptedModel {
  if (typeof replies !== 'function' && !Array.isArray(replies)) {
    throw new DetentError(
      'invalid_input',
      'scriptedModel takes a list of replies, or a function that gives one.',
    );
  }
  const requests: ScriptedRequest[] = [];

  function replyTo(request: ScriptedRequest): ScriptedReply | Promise<ScriptedReply> {
    if (typeof replies === 'function') return replies(request);
    requests.push({ ...request, prompt: [...request.prompt] });
    const reply = replies[request.turn];
    if (reply !== undefined) return reply;
    const problem = `The scripted model was asked for reply ${request.turn + 1}, and its script has ${replies.length}.`;
    throw new DetentError('invalid_input', `${problem} ${adviceAfter(request.prompt)}`);
  }

  async function generate({ prompt, tools = [] }: LanguageModelV4CallOptions): Promise<Generated> {
    const { turn, characters } = measure(prompt);
    const reply = await replyTo({ prompt, tools: tools.filter((tool) => tool.type === 'function'), turn });
    const content = contentOf(reply, turn);
    const unified = content.at(-1)?.type === 'tool-call' ? 'tool-calls' : 'stop';
    return { content, finishReason: { unified, raw: unified }, usage: usageOf(characters, content) };
  }

  return {
    specificationVersion: 'v4',
    provider: 'scripted',
    modelId: 'scripted',
    supportedUrls: {},
    requests,
    doGenerate: async (options) => ({ ...(await generate(options)), warnings: [] }),
    doStream: async (options) => ({ stream: streamOf(await generate(options)) }),
  };
}

/** A script often runs out because its answer was sent back, which one more answer would not mend. */
function adviceAfter(prompt: LanguageModelV4Prompt): string {
  const sinceReply = prompt.slice(prompt.findLastIndex(({ role }) => role === 'assistant') + 1);
  const refusal = sinceReply
    .flatMap(textsOf)
    .find((text) => text.startsWith(`${FROM_DETENT} ${NOT_DELIVERED}`));
  if (!refusal) return 'Add a reply to the list.';
  const advice = refusal.includes(NOT_REFLECTED)
    ? 'The ReflectGate held its answer back. After a write, script a call of reflect with ' +
      '{ conclusion, sideEffects, confidence, answer }, or give the agent reflect: false.'
    : 'Its answer was sent back.';
  return `${advice} The model was told: ${clip(refusal, 500)}`;
}

/** What the prompts seen so far came to, by their last message. A session's next prompt only adds to its last. */
const measured = new WeakMap<object, { length: number; turn: number; characters: number }>();

/** Adds up lengths and reads no text, so that a long prompt costs next to nothing. */
function measure(prompt: LanguageModelV4Prompt): { turn: number; characters: number } {
  const known = prompt.findLast((message, index) => measured.get(message)?.length === index + 1);
  let { length, turn, characters } = (known && measured.get(known)) ?? { length: 0, turn: 0, characters: 0 };
  for (const message of prompt.slice(length)) {
    if (message.role === 'assistant') turn++;
    if (message.role === 'system') {
      characters += message.content.length;
      continue;
    }
    for (const part of message.content) {
      if (part.type === 'text' || part.type === 'reasoning') characters += part.text.length;
      if (part.type !== 'tool-result') continue;
      if (part.output.type === 'text' || part.output.type === 'error-text')
        characters += part.output.value.length;
    }
  }
  const last = prompt.at(-1);
  if (last) measured.set(last, { length: prompt.length, turn, characters });
  return { turn, characters };
}

function contentOf(reply: ScriptedReply, turn: number): Content[] {
  const fields = typeof reply === 'string' ? { text: reply } : reply;
  if (!isWellFormed(fields)) {
    const shapes = 'text, or { text?, reasoning?, calls: [{ tool, input }] }';
    throw new DetentError('invalid_input', `Reply ${turn + 1} of the scripted model must be ${shapes}.`);
  }
  const content: Content[] = [];
  if (fields.reasoning) content.push({ type: 'reasoning', text: fields.reasoning });
  if (fields.text) content.push({ type: 'text', text: fields.text });
  for (const [index, { tool, input = {} }] of (fields.calls ?? []).entries()) {
    const args = typeof input === 'string' ? input : JSON.stringify(input);
    content.push({ type: 'tool-call', toolCallId: `call_${turn}_${index}`, toolName: tool, input: args });
  }
  return content;
}

function isWellFormed(fields: Exclude<ScriptedReply, string>): boolean {
  if (typeof fields !== 'object' || fields === null) return false;
  const { text = '', reasoning = '', calls = [], ...unknown } = fields;
  if (typeof text !== 'string' || typeof reasoning !== 'string' || Object.keys(unknown).length > 0)
    return false;
  return Array.isArray(calls) && calls.every((call) => typeof call?.tool === 'string');
}

function usageOf(promptCharacters: number, content: Content[]): LanguageModelV4Usage {
  const written = content.reduce(
    (sum, part) => sum + (part.type === 'tool-call' ? part.input : part.text).length,
    0,
  );
  const input = Math.max(1, Math.ceil(promptCharacters / 4));
  const output = Math.ceil(written / 4);
  return {
    inputTokens: { total: input, noCache: input, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: output, text: output, reasoning: 0 },
  };
}

function streamOf({ content, finishReason, usage }: Generated): ReadableStream<LanguageModelV4StreamPart> {
  return new ReadableStream({
    start(controller) {
      for (const part of content) {
        if (part.type === 'tool-call') {
          controller.enqueue(part);
          continue;
        }
        controller.enqueue({ type: `${part.type}-start`, id: part.type });
        controller.enqueue({ type: `${part.type}-delta`, id: part.type, delta: part.text });
        controller.enqueue({ type: `${part.type}-end`, id: part.type });
      }
      controller.enqueue({ type: 'finish', finishReason, usage });
      controller.close();
    },
  });
}
