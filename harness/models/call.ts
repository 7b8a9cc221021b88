import type {
  LanguageModelV4CallOptions,
  LanguageModelV4FunctionTool,
  LanguageModelV4Prompt,
  LanguageModelV4StreamPart,
} from '@ai-sdk/provider';
import { messageOf } from '../../guardrails/errors.ts';
import { type After, afterRealMs } from '../tools/within.ts';
import { isClaude, withCacheMarks } from './adapters.ts';
import { classifyError, type ModelFailure } from './failures.ts';
import {
  type Contents,
  type FileSource,
  loadFiles,
  mayRefuseFiles,
  suspectsOf,
  tokensOfFiles,
  withBareData,
  withoutFiles,
} from './files.ts';
import { readEnding, readUsage, type FinishChunk } from './finish.ts';
import { type HistoryTurn, holdsReasoning, replay } from './history.ts';
import { type Model, nameOfModel } from './providers.ts';
import { ReplyBuilder, REPLY_LIMITS, type ModelReply } from './reply.ts';
import { scrubKeys } from './secrets.ts';
import { asText, estimateTokens, textsOf } from './tokens.ts';
import { describeTruncation, describeWarning, isFirstWarning } from './warnings.ts';

export type { ModelFailure } from './failures.ts';
export type { ModelReply, ReplyPart } from './reply.ts';

/**
 * Options that are passed to the model with every call.
 *
 * @example
 * defineAgent({ name: 'support', model: 'openai:gpt-5', settings: { maxOutputTokens: 4096 } });
 */
export type ModelSettings = Pick<
  LanguageModelV4CallOptions,
  | 'maxOutputTokens'
  | 'temperature'
  | 'topP'
  | 'topK'
  | 'presencePenalty'
  | 'frequencyPenalty'
  | 'stopSequences'
  | 'seed'
  | 'reasoning'
  | 'headers'
  | 'providerOptions'
>;

interface Clock {
  now: () => number;
  after: After;
}

export interface ModelRequest {
  model: Model;
  prompt: LanguageModelV4Prompt;
  /** The session's turns, which follow the prompt. */
  history?: readonly HistoryTurn[];
  /** Has the content of the history's files. */
  files?: FileSource;
  tools: LanguageModelV4FunctionTool[];
  toolUse: 'auto' | 'none';
  settings?: ModelSettings;
  /** How long the model may send nothing, before its first chunk or between two. */
  silenceMs: number;
  /** What measures the silence. The real clock by default. */
  clock?: Clock;
  signal: AbortSignal;
  onDelta?(kind: 'text' | 'reasoning', text: string): void;
  /** Called once for each model and warning. */
  onWarning?(message: string): void;
}

export interface TokenUsage {
  inputTokens: number;
  outputTokens: number;
  /** These two are parts of the input, and the next of the output. Each is absent if it is 0. */
  cachedInputTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
  estimated: boolean;
  /** As `provider:model`. `AgentModel.charge` adds it and the cost. */
  model?: string;
  usd?: number;
}

export type ModelResult = { usage: TokenUsage } & (
  | { ok: true; reply: ModelReply }
  | { ok: false; failure: ModelFailure }
);

const REAL_CLOCK: Clock = { now: () => performance.now(), after: afterRealMs };
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const FRAMING_TOKENS_PER_MESSAGE = 4;

/** One attempt at a reply. It never throws and always settles, even if the model ignores the signal. */
export async function callModel(request: ModelRequest): Promise<ModelResult> {
  const { model, history = [], files } = request;
  const name = nameOfModel(model);
  let contents: Contents;
  try {
    contents = files ? await loadFiles(name, history, files) : new Map();
  } catch (error) {
    const message = `A file could not be read. ${messageOf(error)}`;
    return { ok: false, failure: { kind: 'transient', message }, usage: noUsage() };
  }
  const result = await sendWith(request, contents);
  if (result.ok || !mayRefuseFiles(result.failure)) return result;
  // No list says which model takes which files, so a refusal is put down to them if it ends without them.
  for (const suspects of suspectsOf(name, history, contents)) {
    const retried = await sendWith(request, withoutFiles(contents, suspects));
    if (!retried.ok && mayRefuseFiles(retried.failure)) continue;
    if (!retried.ok) return retried;
    request.onWarning?.(
      `${result.failure.message} It answered once told that it cannot see ${suspects.length} of the files.`,
    );
    const origin = { ...retried.reply.origin, model: name, refusedFiles: suspects.map(({ id }) => id) };
    return { ...retried, reply: { ...retried.reply, origin } };
  }
  return result;
}

async function sendWith(request: ModelRequest, contents: Contents): Promise<ModelResult> {
  const send = (withReasoning: boolean): Promise<ModelResult> =>
    new Promise((resolve) => new Attempt(request, { withReasoning, contents }, resolve).start());
  const result = await send(true);
  if (result.ok || !refusesReasoning(result.failure) || !holdsReasoning(request.history ?? [])) return result;
  // Reasoning can lapse for causes that the history does not show, such as another account or a user's middleware.
  if (isFirstWarning(request.model, 'reasoning')) {
    request.onWarning?.(`${result.failure.message} The request is sent again without earlier reasoning.`);
  }
  return send(false);
}

function refusesReasoning({ kind, message }: ModelFailure): boolean {
  const aboutReasoning = /\(status 4\d\d\): .*(thinking|reasoning|signature|encrypted|is bound to)/i;
  return kind === 'model_request' && aboutReasoning.test(message);
}

/** Whichever comes first settles it: the stream's end, an error, silence or the caller's signal. */
class Attempt {
  readonly #request: ModelRequest;
  readonly #resolve: (result: ModelResult) => void;
  readonly #record: ReturnType<typeof replay>['record'];
  readonly #fileTokens: number;
  readonly #connection = new AbortController();
  readonly #reply = new ReplyBuilder((kind, text) => this.#showDelta(kind, text));
  #reader: ReadableStreamDefaultReader<LanguageModelV4StreamPart> | undefined;
  readonly #clock: Clock;
  #stopTimer: (() => void) | undefined;
  #heardAtMs: number;
  #isSettled = false;

  constructor(
    request: ModelRequest,
    form: { withReasoning: boolean; contents: Contents },
    resolve: (result: ModelResult) => void,
  ) {
    const { model, history = [] } = request;
    const { prompt, record } = replay(nameOfModel(model), request, history, form);
    this.#request = { ...request, prompt };
    this.#record = record;
    this.#fileTokens = tokensOfFiles(form.contents);
    this.#resolve = resolve;
    this.#clock = request.clock ?? REAL_CLOCK;
    this.#heardAtMs = this.#clock.now();
  }

  start(): void {
    const { signal } = this.#request;
    if (signal.aborted) return this.#fail(aborted(), noUsage());
    signal.addEventListener('abort', this.#onAbort);
    this.#watchSilence(this.#request.silenceMs);
    this.#read().catch((error: unknown) => {
      // A request that was turned away before its stream opened has cost nothing.
      this.#fail(classifyError(error, this.#request), this.#reader ? undefined : noUsage());
    });
  }

  readonly #onAbort = (): void => this.#fail(aborted());

  /** One timer for the whole call: chunks only note the time, and the timer waits out the difference. */
  #watchSilence(waitMs: number): void {
    const check = (): void => {
      const { silenceMs } = this.#request;
      const leftMs = silenceMs - (this.#clock.now() - this.#heardAtMs);
      if (leftMs > 0) this.#watchSilence(leftMs);
      else this.#fail(silent(silenceMs));
    };
    this.#stopTimer = this.#clock.after(Math.min(waitMs, LONGEST_TIMER_MS), check);
  }

  async #read(): Promise<void> {
    const reader = await openStream(this.#request, this.#connection.signal);
    this.#reader = reader;
    if (this.#isSettled) return this.#hangUp();
    let finish: FinishChunk | undefined;
    for (;;) {
      const { done, value: chunk } = await reader.read();
      if (this.#isSettled) return;
      if (done) return this.#conclude(finish);
      // A raw chunk may be empty, and one with content is followed by its parsed form.
      if (chunk.type !== 'raw') this.#heardAtMs = this.#clock.now();
      if (chunk.type === 'stream-start') {
        for (const warning of chunk.warnings ?? []) this.#warn(describeWarning(this.#request.model, warning));
      }
      if (chunk.type === 'error') throw chunk.error;
      if (chunk.type === 'finish') finish = chunk;
      this.#reply.add(chunk);
      if (this.#reply.isTooLarge) return this.#fail(tooLarge());
    }
  }

  #conclude(finish: FinishChunk | undefined): void {
    const ending = readEnding(finish, this.#reply.refusal, this.#request);
    if ('kind' in ending)
      return this.#fail(ending, ending.kind === 'transient' ? undefined : this.#usage(finish));
    const truncation = describeTruncation(this.#request, readUsage(finish).inputTokens ?? 0);
    if (truncation) this.#warn(truncation, 'truncation');
    const reply = { ...this.#record(this.#reply.finish(ending.cutOff)), cutOff: ending.cutOff };
    this.#settle({ ok: true, reply, usage: this.#usage(finish) });
  }

  #usage(finish?: FinishChunk): TokenUsage {
    const { inputTokens, outputTokens, ...parts } = readUsage(finish);
    return {
      ...parts,
      inputTokens: inputTokens ?? estimateInput(this.#request) + this.#fileTokens,
      outputTokens: outputTokens ?? estimateAll(this.#reply.texts),
      estimated: inputTokens === undefined || outputTokens === undefined,
    };
  }

  #fail(failure: ModelFailure, usage?: TokenUsage): void {
    if (this.#isSettled) return;
    this.#settle({ ok: false, failure, usage: usage ?? this.#usage() });
    this.#hangUp();
  }

  #settle(result: ModelResult): void {
    this.#isSettled = true;
    this.#stopTimer?.();
    this.#request.signal.removeEventListener('abort', this.#onAbort);
    this.#resolve(result);
  }

  #hangUp(): void {
    this.#connection.abort();
    // Cancelling a stream that already broke rejects with the error that was just reported.
    this.#reader?.cancel().catch(() => {});
  }

  #warn(message: string, subject = message): void {
    const { model, settings } = this.#request;
    if (isFirstWarning(model, subject))
      this.#request.onWarning?.(scrubKeys(message, model, settings?.headers));
  }

  #showDelta(kind: 'text' | 'reasoning', text: string): void {
    try {
      if (!this.#isSettled) this.#request.onDelta?.(kind, text);
    } catch {
      // Deltas are a preview. A listener that breaks must not cost the reply.
    }
  }
}

async function openStream(
  { model, prompt, tools, toolUse, settings }: ModelRequest,
  abortSignal: AbortSignal,
): Promise<ReadableStreamDefaultReader<LanguageModelV4StreamPart>> {
  const options: LanguageModelV4CallOptions = { ...settings, prompt, abortSignal, includeRawChunks: true };
  if (model.specificationVersion !== 'v4') options.prompt = prompt.map(withBareData);
  // Providers refuse an empty list of tools, and a choice with no list.
  if (tools.length > 0) {
    options.tools = tools;
    options.toolChoice = { type: toolUse };
  }
  // For text, reasoning and function calls the three versions differ only in the finish chunk.
  const { stream } = await (model as Extract<Model, { specificationVersion: 'v4' }>).doStream(
    isClaude(model) ? withCacheMarks(options) : options,
  );
  return stream.getReader();
}

function estimateAll(texts: string[]): number {
  return texts.reduce((sum, text) => sum + estimateTokens(text), 0);
}

function estimateInput({ prompt, tools }: ModelRequest): number {
  const toolTokens = tools.length > 0 ? estimateTokens(asText(tools)) : 0;
  return toolTokens + estimateAll(prompt.flatMap(textsOf)) + prompt.length * FRAMING_TOKENS_PER_MESSAGE;
}

function noUsage(): TokenUsage {
  return { inputTokens: 0, outputTokens: 0, estimated: false };
}

function aborted(): ModelFailure {
  return { kind: 'transient', message: 'The model call was aborted.' };
}

function silent(silenceMs: number): ModelFailure {
  const remedy = 'Check that its server is well, or raise modelSilenceMs.';
  return { kind: 'transient', message: `The model sent nothing for ${silenceMs} ms. ${remedy}` };
}

function tooLarge(): ModelFailure {
  const { characters, parts, chunks } = REPLY_LIMITS;
  const limits = `${characters} characters, ${parts} parts or ${chunks} chunks`;
  return {
    kind: 'model_request',
    message: `The reply passed the limit of ${limits}. Set settings.maxOutputTokens.`,
  };
}
