import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { sse } from '../support/endpoint.ts';
import { findCorpus } from '../support/programs.ts';
import { ask, failureOf, joined, recordDeltas, replyOf, serve } from './support.ts';

interface RecordedStream {
  file: string;
  wireFormat: string;
  expected: {
    text: string;
    reasoning: string;
    toolCalls: { name: string; argumentsRaw: string }[];
    usage: Record<string, number> | null;
    error: { message: string; code: unknown } | null;
  };
}

interface RecordedError {
  provider: string;
  kind: string;
  status: number | null;
  body: object;
}

const folder = findCorpus('provider-streams');
const read = (file: string) => readFileSync(join(folder ?? '', file));
const list = (file: string, key: string) => {
  const index = folder ? JSON.parse(read(file).toString()) : [];
  return index[key] ?? index;
};
const streams: RecordedStream[] = list('index.json', 'streams');
const errors: RecordedError[] = list('errors.json', 'errors');

const classes: Record<string, string> = {
  context_length: 'context_overflow',
  invalid_key: 'model_auth',
  quota: 'model_quota',
  model_not_found: 'model_request',
  tool_use_failed: 'call_refused',
  rate_limit: 'transient',
  overloaded: 'transient',
  loading: 'transient',
};

/** Every provider that a user could reasonably point at the server that sent this. */
function specsFor({ file, wireFormat }: RecordedStream) {
  if (wireFormat === 'anthropic-messages') return ['anthropic:claude-sonnet-4-5'];
  const own = { openai: 'openai:gpt-4o', deepseek: 'deepseek:deepseek-flash', ollama: 'ollama:qwen3:8b' };
  const native = Object.entries(own).filter(([provider]) => file.startsWith(provider));
  return ['compatible:m', 'openai:other-model', ...native.map(([, spec]) => spec)];
}

describe.skipIf(!folder)('recorded provider responses', () => {
  test('the corpus is whole', () => {
    expect([streams.length, errors.length]).toEqual([24, 29]);
  });

  const cases = streams.flatMap((stream) => specsFor(stream).map((spec) => ({ ...stream, spec })));
  test.for(cases)('$file reads the same in any chunks through $spec', async ({ file, spec, expected }) => {
    let chunks: number[] = [];
    const { model } = await serve(spec, () => ({ raw: read(file), chunks }));
    const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 10, max: 900 })), {
      minLength: 6,
    });

    for (chunks of await fc.sample(sizes, { seed: read(file).length, numRuns: 3 })) {
      const { deltas, onDelta } = recordDeltas();
      const result = await ask(model, { onDelta });
      expect(deltas).toEqual({ text: expected.text, reasoning: expected.reasoning });
      if (expected.error) {
        expect(failureOf(result).kind).toBe(classes[String(expected.error.code)] ?? 'model_request');
        expect(failureOf(result).message).toContain(expected.error.message);
        continue;
      }
      expect(joined(result, 'text')).toBe(expected.text);
      expect(joined(result, 'reasoning')).toBe(expected.reasoning);
      const calls = replyOf(result).parts.filter((part) => part.type === 'call');
      expect(calls.map(({ name, args, cutOff }) => [name, args, cutOff])).toEqual(
        expected.toolCalls.map(({ name, argumentsRaw }) => [name, argumentsRaw || '{}', undefined]),
      );
      const { usage } = expected;
      expect(result.usage.estimated).toBe(!usage);
      if (!usage) continue;
      expect(result.usage.inputTokens).toBe(usage.prompt_tokens ?? usage.input_tokens);
      expect(result.usage.outputTokens).toBe(usage.completion_tokens ?? usage.output_tokens);
    }
  });

  test.for(errors)(
    '$kind from $provider, status $status, is classed',
    async ({ provider, kind, status, body }) => {
      const own = ['openai', 'anthropic', 'deepseek', 'ollama'].includes(provider)
        ? [`${provider}:gpt-4o`]
        : [];
      for (const spec of ['compatible:m', ...own]) {
        const { model } = await serve(spec, () => (status ? { status, body } : { raw: sse(body) }));
        expect(failureOf(await ask(model)).kind, spec).toBe(classes[kind]);
      }
    },
  );

  test.for(errors)(
    '$kind from $provider is classed by its body alone, in a stream',
    async ({ kind, body }) => {
      const { model } = await serve('compatible:m', () => ({
        raw: sse({ choices: [{ delta: { content: 'Hm' } }] }, body),
      }));
      expect(failureOf(await ask(model)).kind).toBe(classes[kind]);
    },
  );
});
