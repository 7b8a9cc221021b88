import { createRuntime, defineAgent } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { onTestFinished } from 'vitest';

export const calling = (tool, input = {}) => ({ calls: [{ tool, input }] });

/** A runtime with one agent, `main`, whose model follows a script. */
export async function running(script, agent, path = ':memory:') {
  const model = scriptedModel(script);
  const agents = [defineAgent({ name: 'main', model, reflect: false, ...agent })];
  const logger = { info() {}, warn() {}, error() {} };
  const runtime = await createRuntime({ agents, store: sqliteStore(path), logger });
  onTestFinished(() => runtime.close());
  async function reply(run, answer = { type: 'approve' }) {
    await runtime.respond(run.id, run.requests[0].id, answer);
    return runtime.wait(run.id);
  }
  return { runtime, model, reply };
}
