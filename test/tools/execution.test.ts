import { runInNewContext } from 'node:vm';
import { ToolError } from 'detent';
import { describe, expect, test } from 'vitest';
import { callWith, recording } from './support.ts';

const calling = (execute, more = {}) => callWith(recording({ execute, ...more }).tool, [{}]);

describe('a generator', () => {
  test('runs to its end, and its last value is the output', async () => {
    const steps = [];
    const { evidence } = await calling(async function* () {
      yield { status: 'sending' };
      steps.push('sent');
      yield { status: 'sent' };
      steps.push('closed');
    });
    expect(steps).toEqual(['sent', 'closed']);
    expect(evidence).toMatchObject([{ outcome: 'succeeded', output: { status: 'sent' } }]);
  });

  function* returning() {
    yield 'working';
    return 'done';
  }

  test.each([returning, async () => returning()])(
    'gives what it returns, if anything (%#)',
    async (execute) => {
      expect((await calling(execute)).evidence[0].output).toBe('done');
    },
  );

  test('that throws halfway fails the call', async () => {
    const { evidence } = await calling(async function* () {
      yield 'charged';
      throw new Error('The mail server is down.');
    });
    expect(evidence).toMatchObject([{ outcome: 'failed', mayHaveApplied: true }]);
  });

  test('that never ends is closed at its timeout', async () => {
    const closed = Promise.withResolvers();
    async function* execute() {
      try {
        for (;;) yield await new Promise((resolve) => setTimeout(resolve, 5));
      } finally {
        closed.resolve();
      }
    }
    const { evidence } = await calling(execute, { readOnly: true, timeoutMs: 300 });
    await closed.promise;
    expect(evidence[0].outcome).toBe('timed_out');
  });
});

describe('a throw', () => {
  const revoked = Proxy.revocable({}, {});
  revoked.revoke();
  const unreadable = Object.defineProperty(new Error(), 'message', { get: () => JSON.parse('{') });

  test.each([
    ['an object as the message', () => Object.assign(new Error(), { message: { code: 7 } }), '{"code":7}'],
    ['a number as the message', () => Object.assign(new Error(), { message: 404 }), '404'],
    ['a getter that throws', () => unreadable, 'cannot be shown'],
    ['a revoked proxy', () => revoked.proxy, 'cannot be shown'],
    ['a bigint', () => ({ id: 7n }), '"7"'],
    ['an error of another realm', () => runInNewContext('new Error("No stock")'), 'No stock'],
  ])('of %s fails the call, and the run goes on', async (_, make, text) => {
    const { run, evidence } = await calling(() => {
      throw make();
    });
    expect(run.output).toBe('Done.');
    expect(evidence).toMatchObject([{ outcome: 'failed', error: expect.stringContaining(text) }]);
  });

  test('reaches the logger with its stack and cause, and without its other properties', async () => {
    const { logged } = await calling(function charge() {
      const error = new Error('The charge failed', { cause: new Error('ECONNRESET') });
      throw Object.assign(error, { headers: { authorization: 'Bearer sk-1' } });
    });
    expect(logged.find(({ level }) => level === 'warn')).toMatchObject({
      tool: 'act',
      error: 'The charge failed',
      stack: expect.stringContaining('execution.test.ts'),
      cause: { error: 'ECONNRESET' },
    });
    expect(JSON.stringify(logged)).not.toContain('sk-1');
  });

  test('of a ToolError is logged, but is no warning', async () => {
    const { logged } = await calling(() => Promise.reject(new ToolError('No such order')));
    expect(logged.filter(({ error }) => error === 'No such order')).toMatchObject([{ level: 'info' }]);
  });
});
