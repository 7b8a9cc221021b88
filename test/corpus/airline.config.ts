// The agent of the recorded conversations. Each tool adds a line to its session's ledger when it really runs.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { defineAgent, defineConfig, defineTool } from 'detent';
import { readRecordings } from './recordings.ts';

const { tools, writeTools, conversations } = readRecordings(process.env.RECORDINGS!);
const shadow = process.env.SHADOW === 'true';

/** The recorded result, by position: a conversation may repeat a call and get another answer. */
function perform(tool: string, input: unknown, sessionId: string) {
  const { calls, results } = conversations.find(({ id }) => id === sessionId)!;
  const ledger = `${sessionId}.ledger`;
  const done = existsSync(ledger) ? readFileSync(ledger, 'utf8').split('\n').length - 1 : 0;
  appendFileSync(ledger, `${JSON.stringify({ tool, input })}\n`);
  return results.filter((_, index) => !shadow || !writeTools.includes(calls[index]!.tool))[done];
}

const airline = defineAgent({
  name: 'airline',
  model: 'compatible:recorded',
  instructions: conversations[0]!.instructions,
  reflect: false,
  shadow,
  budget: { actions: 1000 },
  tools: tools.map(({ name, description = '', parameters }) =>
    defineTool({
      name,
      description,
      input: parameters,
      ...(writeTools.includes(name) ? { tier: 'high' } : { readOnly: true }),
      execute: (input, { sessionId }) => perform(name, input, sessionId),
    }),
  ),
});

export default defineConfig({ agents: [airline] });
