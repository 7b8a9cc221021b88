import { getEventListeners } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { estimateTokens } from '../../harness/models/tokens.ts';
import { ask, failureOf, finish, joined, modelOf, replyOf, serve, streaming } from './support.ts';
import { anthropicCall, anthropicStream, googleStream, responsesCall, responsesStream } from './wire.ts';

const delta = (text: string) => ({ type: 'text-delta', id: 't', delta: text });
const never = () => new Promise(() => {});

function useFakeClock() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
}

describe('the end of a stream', () => {
  test.for([
    ['compatible:m', { text: 'Half', finish: null }, ''],
    ['compatible:m', { text: 'Half', finish: '' }, ''],
    ['compatible:m', { text: 'Half', finish: 'error' }, ''],
    ['compatible:m', { raw: 'data: {"choices":[{"del\n\n' }, ''],
    ['compatible:m', { raw: '<html>Sign in</html>' }, ''],
    ['openai:gpt-4o', { text: 'Half', finish: null }, ''],
    ['openai:gpt-5', responsesStream(responsesCall('{}')), '/responses'],
    ['deepseek:deepseek-flash', { text: 'Half', finish: null }, ''],
    ['deepseek:deepseek-flash', { text: 'Half', finish: 'insufficient_system_resource' }, ''],
    ['anthropic:claude-sonnet-4-5', anthropicStream([anthropicCall('{}')]), ''],
    ['google:gemini-3.1-pro-preview', googleStream([{ text: 'Half' }]), ''],
  ] as const)('is a transient failure without a true finish (%#, %s)', async ([spec, reply, path]) => {
    const result = await ask((await serve(spec, () => reply, path)).model);
    expect(result).toMatchObject({ failure: { kind: 'transient' }, usage: { estimated: true } });
  });

  test.for([
    ['length', true],
    ['model_length', true],
    ['eos_token', false],
  ] as const)('on %s gives a reply with cutOff %s', async ([reason, cutOff]) => {
    const { model } = await serve('compatible:m', () => ({ text: 'Some', finish: reason }));
    expect(replyOf(await ask(model))).toMatchObject({ parts: [{ type: 'text', text: 'Some' }], cutOff });
  });

  test("on Google's malformed call is a refused call", async () => {
    const { model } = await serve('google:gemini-3.1-pro-preview', () =>
      googleStream([], 'MALFORMED_FUNCTION_CALL'),
    );
    expect(failureOf(await ask(model)).kind).toBe('call_refused');
  });
});

describe('older models', () => {
  const v2 = (finishReason: string) =>
    streaming(
      [delta('Hi'), { type: 'finish', finishReason, usage: { inputTokens: 7, outputTokens: 3 } }],
      'v2',
    );

  test('give the same reply and usage', async () => {
    const expected = {
      ok: true,
      reply: { parts: [{ type: 'text', text: 'Hi' }], cutOff: true },
      usage: { inputTokens: 7, outputTokens: 3, estimated: false },
    };
    expect(await ask(v2('length'))).toMatchObject(expected);
    expect(await ask(streaming([delta('Hi'), finish('length')], 'v3'))).toMatchObject(expected);
  });

  test('fail when they never learnt the finish reason', async () => {
    expect(failureOf(await ask(v2('unknown'))).kind).toBe('transient');
    expect(failureOf(await ask(streaming([finish('other', '')], 'v3'))).kind).toBe('transient');
  });
});

describe('silence', () => {
  test('fails a model that never answers and ignores the signal', async () => {
    useFakeClock();
    const pending = ask(modelOf(never), { silenceMs: 1000 });
    await vi.advanceTimersByTimeAsync(1000);
    expect(failureOf(await pending)).toEqual({
      kind: 'transient',
      message: expect.stringContaining('1000 ms'),
    });
  });

  test('is counted from the last chunk', async () => {
    useFakeClock();
    const { readable, writable } = new TransformStream();
    const writer = writable.getWriter();
    const settled = vi.fn();
    const model = modelOf(async () => ({ stream: readable }));
    void ask(model, { silenceMs: 1000 }).then(settled);
    for (let count = 0; count < 5; count++) {
      await writer.write(delta('a'));
      await vi.advanceTimersByTimeAsync(999);
    }
    expect(settled).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1);
    expect(settled).toHaveBeenCalledWith(expect.objectContaining({ ok: false }));
  });

  test('leaves no timer or listener behind', async () => {
    useFakeClock();
    const { signal } = new AbortController();
    replyOf(await ask(streaming([delta('Hi'), finish()]), { signal }));
    expect([vi.getTimerCount(), getEventListeners(signal, 'abort')]).toEqual([0, []]);
  });
});

describe('an abort', () => {
  test('closes the connection and estimates what was used', async () => {
    const { model, requests } = await serve('compatible:m', () => ({
      text: 'Let me see about that',
      hang: true,
    }));
    const controller = new AbortController();
    const { ok, usage } = await ask(model, { signal: controller.signal, onDelta: () => controller.abort() });
    expect([ok, usage.estimated]).toEqual([false, true]);
    expect(Math.min(usage.inputTokens, usage.outputTokens)).toBeGreaterThan(0);
    await requests[0]?.closed;
  });

  test('settles at once, and cancels a stream that opens late', async () => {
    const opening = Promise.withResolvers();
    const controller = new AbortController();
    const model = modelOf(() => opening.promise);
    const pending = ask(model, { signal: controller.signal });
    controller.abort();
    expect(failureOf(await pending).message).toContain('aborted');
    const cancel = vi.fn();
    opening.resolve({ stream: new ReadableStream({ cancel }) });
    await expect.poll(() => cancel).toHaveBeenCalled();
  });

  test('beforehand sends nothing', async () => {
    const doStream = vi.fn();
    failureOf(await ask(modelOf(doStream), { signal: AbortSignal.abort() }));
    expect(doStream).not.toHaveBeenCalled();
  });
});

describe('usage', () => {
  test.for([null, { prompt_tokens: 0, completion_tokens: 0 }])(
    'is estimated when reported as %j',
    async (usage) => {
      const { model } = await serve('compatible:m', () => ({ text: 'It has shipped.', usage }));
      const prompt = [{ role: 'system', content: 'word '.repeat(10_000) }] as const;
      const result = await ask(model, { prompt: [...prompt] });
      expect(result.usage).toMatchObject({
        outputTokens: estimateTokens('It has shipped.'),
        estimated: true,
      });
      expect(result.usage.inputTokens).toBeGreaterThan(10_000);
    },
  );

  test('is nothing for a request that was turned away', async () => {
    const { model } = await serve('compatible:m', () => ({ status: 429, body: {} }));
    expect((await ask(model)).usage).toEqual({ inputTokens: 0, outputTokens: 0, estimated: false });
  });

  test('that is reported needs no look at the prompt', async () => {
    const { proxy: message, revoke } = Proxy.revocable({}, {});
    revoke();
    expect(joined(await ask(streaming([delta('Hi'), finish()]), { prompt: [message] }), 'text')).toBe('Hi');
  });

  test('estimates weigh JSON above prose, and CJK at a token a character or more', () => {
    const prose = 'the parcel left the depot this morning '.repeat(1000);
    const json = '{"id":4711,"usd":20.5,"ok":[1,0,null]},'.repeat(1000);
    expect(estimateTokens('')).toBe(0);
    expect(estimateTokens(prose) / prose.length).toSatisfy((ratio) => ratio > 1 / 4 && ratio < 1 / 3);
    expect(estimateTokens(json)).toBeGreaterThan(json.length / 2);
    expect(estimateTokens('订单已经发货'.repeat(5000))).toBeGreaterThanOrEqual(30_000);
    expect(estimateTokens(prose + '货'.repeat(39_000))).toBeGreaterThan(39_000);
  });
});

describe('a model that misbehaves', () => {
  test.for([
    ['text', delta('a'.repeat(100_000))],
    ['calls', { type: 'tool-call', toolCallId: 'a', toolName: 'lookup', input: '{}' }],
  ] as const)('is stopped when its %s never end', async ([, chunk]) => {
    const model = modelOf(async () => ({
      stream: new ReadableStream({ pull: (queue) => queue.enqueue(chunk) }),
    }));
    expect(failureOf(await ask(model))).toEqual({
      kind: 'model_request',
      message: expect.stringContaining('limit'),
    });
  });

  test.for([new Error('boom'), 'boom', null, undefined, 7])(
    'gives a failure when it throws %s',
    async (thrown) => {
      const model = modelOf(() => {
        throw thrown;
      });
      expect(failureOf(await ask(model)).kind).toBe('transient');
    },
  );
});

test('a listener that throws does not cost the reply', async () => {
  const onDelta = () => {
    throw new Error('The page is gone.');
  };
  expect(joined(await ask(streaming([delta('Hi'), finish()]), { onDelta }), 'text')).toBe('Hi');
});
