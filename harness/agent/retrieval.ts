import { z } from 'zod';
import { ToolError } from '../../guardrails/errors.ts';
import type { Callable } from '../tools/invocation.ts';
import { CONTROLS, controlSchema } from '../planner/controls.ts';
import type { Knowledge, Passage } from '../tools/tool.ts';

const passages = z.array(z.looseObject({ source: z.string(), text: z.string() }));

/** An agent's knowledge as a read, so that a search has the timeouts, recovery and evidence of any call. */
export function retrievalOf(knowledge: Knowledge): Callable {
  return {
    schema: controlSchema('retrieve'),
    tool: {
      name: 'retrieve',
      ...CONTROLS.retrieve,
      readOnly: true,
      async execute({ query }: { query: string }, { tenant, context, signal }): Promise<Passage[]> {
        const found = passages.safeParse(await knowledge(query, { tenant, context, signal }));
        if (found.success) return found.data;
        throw new ToolError("The agent's knowledge function must return a list of { source, text }.");
      },
    },
  };
}
