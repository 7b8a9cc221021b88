import { SpanStatusCode, trace } from '@opentelemetry/api';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { defineTool } from 'detent';
import { redisStore } from 'detent/redis';
import { scriptedModel } from 'detent/testing';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { redisServer, startRedis } from '../support/redis.ts';
import { approve, service, shop } from './support.ts';
import { TEAM } from './team.ts';

const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(
  new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
);

describe('metrics', () => {
  test('count runs, calls, requests and tokens', async () => {
    const { call, send, runtime } = await service();
    const run = await approve(runtime, await runtime.run('support', 'Refund order 7'));
    await call(`GET /v1/runs/${run.id}`);
    const feed = await send('GET /v1/feed');
    const { body, headers } = await call('GET /metrics');
    await feed.body.cancel();

    expect(headers.get('content-type')).toContain('version=0.0.4');
    expect(body).toContain('process_resident_memory_bytes');
    expect(body.split('\n')).toEqual(
      expect.arrayContaining([
        'detent_runs_started_total{agent="support"} 1',
        'detent_runs_ended_total{agent="support",status="completed",reason="answer"} 1',
        'detent_decisions_total{agent="support",tier="high",decision="ask"} 1',
        'detent_tool_calls_total{agent="support",tool="refund",outcome="succeeded"} 1',
        'detent_requests_opened_total{agent="support",type="approval"} 1',
        'detent_requests_closed_total{agent="support",resolution="approved"} 1',
        'detent_model_call_duration_seconds_count{agent="support"} 3',
        `detent_model_tokens_total{agent="support",direction="input"} ${run.usage.inputTokens}`,
        'detent_http_requests_total{route="GET /v1/runs/{id}",status="200"} 1',
        'detent_store_up 1',
        'detent_streams_open 1',
      ]),
    );
  });

  test('are there at 0 before their first event, so that an alert on an increase sees it', async () => {
    const { call } = await service();
    expect((await call('GET /metrics')).body.split('\n')).toEqual(
      expect.arrayContaining([
        'detent_requests_opened_total{agent="support",type="unknown_outcome"} 0',
        'detent_runs_ended_total{agent="support",status="completed",reason="budget_exhausted"} 0',
        'detent_runs_ended_total{agent="support",status="failed",reason="model_auth"} 0',
        'detent_decisions_total{agent="support",tier="high",decision="deny"} 0',
        'detent_runs_started_total{agent="support"} 0',
      ]),
    );
  });

  test('take no label from a caller or a model', async () => {
    const { call, runtime } = await service({ script: [{ calls: [{ tool: 'whimsy' }] }, 'No such tool.'] });
    await runtime.run('support', 'Hello', { id: 'whimsy', sessionId: 'whimsy', tenant: 'whimsy' });
    for (const path of ['runs/whimsy', 'whimsy', 'agents/whimsy/tools']) await call(`GET /v1/${path}`);
    const { body } = await call('GET /metrics');
    expect(body).toContain('tool="(other)",outcome="invalid"} 1');
    expect(body).not.toContain('whimsy');
  });
});

test.skipIf(!redisServer)('health follows the store, and tells only the log why', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const { call, log } = await service({ runtime: { store: redisStore(redis.url) } });
  const health = () => call('GET /healthz', { as: null });
  expect(await health()).toMatchObject({ status: 200, body: { ok: true } });

  await redis.kill();
  const [{ status, body }, runs, metrics] = await Promise.all([
    health(),
    call('GET /v1/runs'),
    call('GET /metrics'),
  ]);
  expect([status, body.code]).toEqual([503, 'store_unavailable']);
  expect(body.detail).not.toMatch(/redis|127/i);
  expect(log.find(({ level }) => level === 'warn').error).toMatch(/redis/i);
  expect([runs.status, runs.body.code]).toEqual([503, 'store_unavailable']);
  expect(metrics.body).toContain('detent_store_up 0');

  await redis.restart();
  await expect.poll(async () => (await health()).status).toBe(200);
});

test('each request is logged with its caller, and without a secret wherever that was put', async () => {
  const { call, log } = await service();
  await call('GET /v1/runs?limit=1', { as: 'acme' });
  expect(log).toEqual([
    {
      level: 'info',
      message: 'request',
      route: 'GET /v1/runs',
      path: '/v1/runs',
      status: 200,
      durationMs: expect.any(Number),
      caller: 'acme',
      tenant: 'acme',
    },
  ]);
  await call('GET /v1/me?token=secret-root');
  await call('GET /v1/secret-root', { as: 'mistyped' });
  await call('POST /v1/runs', { body: 'secret-root' });
  expect(log.map(({ status }) => status)).toEqual([200, 200, 401, 400]);
  expect(JSON.stringify(log)).not.toContain('secret');
});

describe('spans', () => {
  beforeEach(() => exporter.reset());

  const stretches = () => exporter.getFinishedSpans().filter(({ name }) => name === 'invoke_agent support');
  const childrenOf = (parent) =>
    exporter
      .getFinishedSpans()
      .filter((span) => span.parentSpanContext?.spanId === parent.spanContext().spanId);

  test('cover each stretch of a run, with its model calls and tools, and hold none of their content', async () => {
    const { runtime } = await shop();
    const run = await approve(runtime, await runtime.run('support', 'Refund my order'));
    await expect.poll(stretches).toHaveLength(2);
    expect(stretches().map((stretch) => childrenOf(stretch).map(({ name }) => name))).toEqual([
      ['chat scripted', 'execute_tool lookup', 'chat scripted'],
      ['execute_tool refund', 'chat scripted'],
    ]);

    const [tool, chat] = childrenOf(stretches()[1]);
    expect(stretches()[1].attributes).toMatchObject({
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': 'support',
      'gen_ai.conversation.id': run.sessionId,
    });
    expect(tool.attributes).toMatchObject({
      'gen_ai.tool.name': 'refund',
      'gen_ai.tool.call.id': run.receipt[0].callId,
    });
    expect(chat.attributes['gen_ai.usage.output_tokens']).toBeGreaterThan(0);
    const recorded = exporter.getFinishedSpans().map(({ attributes, events }) => ({ attributes, events }));
    expect(JSON.stringify(recorded)).not.toMatch(/my order|orderId|in transit|receipt number|All settled/);
  });

  test.each([
    ['google', 'gcp.gemini'],
    ['google.generative-ai', 'gcp.gemini'],
    ['google.vertex.chat', 'gcp.vertex_ai'],
    ['openai.responses', 'openai'],
    ['anthropic.messages', 'anthropic'],
    ['amazon-bedrock', 'aws.bedrock'],
    ['azure.chat', 'azure.ai.openai'],
    ['xai.chat', 'x_ai'],
  ])('name the provider %s as the conventions do: %s', async (provider, name) => {
    const { runtime } = await shop({
      agent: { model: Object.assign(scriptedModel(['Hello.']), { provider }) },
    });
    await runtime.run('support', 'Hello');
    const span = exporter.getFinishedSpans().find((each) => each.name === 'chat scripted');
    expect(span.attributes['gen_ai.provider.name']).toBe(name);
  });

  test("of a child nest under its parent's call, also after a wait", async () => {
    const { runtime } = await shop(TEAM());
    await approve(runtime, await runtime.run('support', 'Ship it'));
    const ancestry = (span) => {
      const parent = exporter.getFinishedSpans().find((other) => childrenOf(other).includes(span));
      return parent ? [...ancestry(parent), span.name] : [span.name];
    };
    const deploy = exporter.getFinishedSpans().find(({ name }) => name === 'execute_tool deploy');
    await expect
      .poll(() => ancestry(deploy))
      .toEqual([
        'invoke_agent support',
        'execute_tool engineer',
        'invoke_agent engineer',
        'execute_tool releaser',
        'invoke_agent releaser',
        'execute_tool deploy',
      ]);
  });

  test('mark a run that failed with its error code', async () => {
    const when = () => JSON.parse('{');
    const { runtime } = await shop({ agent: { rules: [{ tool: 'lookup', when, decision: 'deny' }] } });
    expect((await runtime.run('support', 'Refund order 7')).status).toBe('failed');
    await expect.poll(stretches).toHaveLength(1);
    expect(stretches()[0].status.code).toBe(SpanStatusCode.ERROR);
    expect(stretches()[0].attributes['error.type']).toBe('policy_error');
  });

  test('mark a tool that threw', async () => {
    const execute = () => Promise.reject(new Error('The socket broke'));
    const tools = [
      defineTool({ name: 'probe', description: 'Probe', input: z.object({}), readOnly: true, execute }),
    ];
    const { runtime } = await shop({
      script: [{ calls: [{ tool: 'probe' }] }, 'It failed.'],
      agent: { tools },
    });
    await runtime.run('support', 'Probe');
    const span = exporter.getFinishedSpans().find(({ name }) => name === 'execute_tool probe');
    expect(span.status.code).toBe(SpanStatusCode.ERROR);
  });
});
