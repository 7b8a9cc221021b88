import type { LanguageModelV4, LanguageModelV4Prompt } from '@ai-sdk/provider';
import { createRuntime } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { onTestFinished } from 'vitest';
import { callModel, type ModelRequest, type ModelResult } from '../../harness/models/call.ts';
import { languageModel, type Model } from '../../harness/models/providers.ts';
import { startEndpoint } from '../support/endpoint.ts';

export const question: LanguageModelV4Prompt = [
  { role: 'user', content: [{ type: 'text', text: 'Where is order 7?' }] },
];
export const lookup = {
  type: 'function',
  name: 'lookup',
  inputSchema: { type: 'object', properties: {} },
} as const;
export const apiKey = 'open.sesame.4711';

export function ask(model: Model, overrides: Partial<ModelRequest> = {}) {
  const { signal } = new AbortController();
  return callModel({
    model,
    prompt: question,
    tools: [lookup],
    toolUse: 'auto',
    silenceMs: 50_000,
    signal,
    ...overrides,
  });
}

/** A real provider package, pointed at a loopback endpoint that lives as long as the test. */
export async function serve(spec: string, respond: Parameters<typeof startEndpoint>[0], path = '') {
  const endpoint = await startEndpoint(respond);
  onTestFinished(endpoint.close);
  return { ...endpoint, model: languageModel(spec, { baseUrl: endpoint.url + path, apiKey }) };
}

/** A runtime that lives as long as the test. Its first agent is `clerk`. */
export async function openRuntime(clerk, { others = [], ...options } = {}) {
  const runtime = await createRuntime({
    agents: [{ name: 'clerk', ...clerk }, ...others],
    store: sqliteStore(':memory:'),
    logger: { info() {}, warn() {}, error: console.error },
    ...options,
  });
  onTestFinished(() => runtime.close());
  return runtime;
}

export function modelOf(
  doStream: (options: { abortSignal: AbortSignal }) => unknown,
  specificationVersion = 'v4',
) {
  return { specificationVersion, provider: 'fake', modelId: 'm', doStream } as unknown as LanguageModelV4;
}

export function streaming(chunks: Iterable<object>, specificationVersion?: string) {
  return modelOf(async () => ({ stream: ReadableStream.from(chunks) }), specificationVersion);
}

export function finish(unified = 'stop', raw: string | undefined = unified) {
  const usage = { inputTokens: { total: 7 }, outputTokens: { total: 3 } };
  return { type: 'finish', finishReason: { unified, raw }, usage };
}

export function replyOf(result: ModelResult) {
  if (!result.ok) throw new Error(`The call failed: ${result.failure.message}`);
  return result.reply;
}

export function failureOf(result: ModelResult) {
  if (result.ok) throw new Error(`The call succeeded: ${JSON.stringify(result.reply)}`);
  return result.failure;
}

export function joined(result: ModelResult, type: 'text' | 'reasoning') {
  return replyOf(result)
    .parts.map((part) => (part.type === type ? part.text : ''))
    .join('');
}

export function recordDeltas() {
  const deltas = { text: '', reasoning: '' };
  const onDelta = (kind: 'text' | 'reasoning', text: string) => void (deltas[kind] += text);
  return { deltas, onDelta };
}
