import { createRuntime, defineAgent, defineTool } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { scriptedModel } from 'detent/testing';
import { onTestFinished } from 'vitest';
import { z } from 'zod';
import { recordingLogger } from '../server/support.ts';
import { base64Of } from './samples.ts';

/** A runtime with one agent, `clerk`. `prompts` has what its model was sent. */
export async function desk({
  script = () => 'Noted.',
  store = sqliteStore(':memory:'),
  agent = {},
  ...options
} = {}) {
  const prompts = [];
  const model = scriptedModel((request) => {
    prompts.push(request.prompt);
    return script(request);
  });
  const clerk = defineAgent({ name: 'clerk', model, reflect: false, ...agent });
  const logger = recordingLogger();
  const runtime = await createRuntime({ agents: [clerk], store, logger, ...options });
  onTestFinished(() => runtime.close());
  return { runtime, prompts, log: logger.lines };
}

/** A tool, `scan`, that shows these files. */
export function scanner(...files) {
  return defineTool({
    name: 'scan',
    description: 'Scan the paper',
    input: z.object({}),
    readOnly: true,
    execute(_input, { attach }) {
      for (const file of files)
        attach({ name: file.name, mediaType: file.mediaType, base64: base64Of(file), show: true });
      return 'Scanned.';
    },
  });
}

export const scanFirst = ({ turn }) => (turn === 0 ? { calls: [{ tool: 'scan' }] } : 'Noted.');

/** The content of each file in a prompt, as base64. */
export function filesIn(prompt) {
  const parts = prompt.flatMap(({ role, content }) => (role === 'user' ? content : []));
  return parts.filter(({ type }) => type === 'file').map(({ data }) => data.data);
}

export async function blobIn(store, sessionId: string, key: string) {
  const connection = await store.open().connect({ logger: recordingLogger(), now: Date.now });
  return connection.blob(sessionId, key).finally(() => connection.close());
}
