import { type Agent, createRuntime, defineAgent, defineTool, type RuntimeOptions } from 'detent';
import { type Script, scriptedModel } from 'detent/testing';
import { onTestFinished } from 'vitest';
import { z } from 'zod';
import { withRedis, withSqlite } from '../scenarios/fixtures/tamper.ts';
import type { TestStore } from '../support/stores.ts';

export const tool = (
  name: string,
  execute: (input, context) => unknown,
  traits: object = { readOnly: true },
) => defineTool({ name, description: name, input: z.looseObject({}), execute, ...traits });

export const calling = (...tools: string[]) => ({ calls: tools.map((name) => ({ tool: name, input: {} })) });

export const agentWith = (script: Script, more: Partial<Agent> = {}) =>
  defineAgent({ name: 'clerk', model: scriptedModel(script), reflect: false, ...more });

export async function open(store: TestStore, agents: Agent[], options: Partial<RuntimeOptions> = {}) {
  const logs: string[] = [];
  const log = (fields: object, message: string) => void logs.push(`${message} ${JSON.stringify(fields)}`);
  const logger = { info() {}, warn() {}, error: log };
  const runtime = await createRuntime({ agents, store: store.open(), logger, ...options });
  onTestFinished(() => runtime.close());
  return Object.assign(runtime, { logs });
}

/** Replaces, or with no bytes removes, each of a session's blobs whose key begins so. Gives how many. */
export async function replaceBlobs(store: TestStore, sessionId: string, start: string, bytes?: Buffer) {
  if (!store.namespace) {
    const where = 'WHERE key LIKE ? AND session = (SELECT position FROM sessions WHERE id = ?)';
    return withSqlite(store, (db) =>
      bytes
        ? db.prepare(`UPDATE blobs SET bytes = ? ${where}`).run(bytes, `${start}%`, sessionId).changes
        : db.prepare(`DELETE FROM blobs ${where}`).run(`${start}%`, sessionId).changes,
    );
  }
  return withRedis(store, async (redis, prefix) => {
    const key = `${prefix}session:${sessionId}`;
    const fields = (await redis.hkeys(key)).filter((field) => field.startsWith(`blob:${start}`));
    for (const field of fields) await (bytes ? redis.hset(key, field, bytes) : redis.hdel(key, field));
    return fields.length;
  });
}
