import { generateText, stepCountIs, tool } from 'ai';
import { z } from 'zod';
import { scriptedModel } from '../../harness/models/scripted.ts';
import { ANSWER, type Contender, runOf, Script } from '../workload.ts';

/** The AI SDK's own loop, which stores nothing. */
export function aiSdk(): Contender {
  const script = new Script();
  const page = tool({
    description: 'Get a page',
    inputSchema: z.object({ run: z.number(), page: z.number() }),
    execute: script.serve,
  });
  const model = scriptedModel(({ prompt }) => {
    const input = script.next(runOf(prompt)!);
    return input ? { calls: [{ tool: 'page', input }] } : ANSWER;
  });
  return {
    run: (steps) =>
      script.play(steps, async (id) => {
        const { text } = await generateText({
          model,
          tools: { page },
          prompt: String(id),
          stopWhen: stepCountIs(1e6),
        });
        return text;
      }),
  };
}
