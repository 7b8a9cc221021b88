import { defineTool } from 'detent';
import { expect } from 'vitest';
import { z } from 'zod';
import { agentWith } from '../kernel/support.ts';

export const HOUR_MS = 3_600_000;

export const LARGE_NEEDS_TWO = ({ input }) => ({
  quorum: input.usd > 1000 ? 2 : 1,
  roles: ['support'],
  notStarter: true,
});

/** An agent that asks for one refund. `paid` is what really ran. */
export function desk(approval: unknown, usd = 2000, { tier = 'high', ...more } = {}) {
  const paid: number[] = [];
  const refund = defineTool({
    name: 'refund',
    description: 'Refund',
    input: z.object({ usd: z.number() }),
    tier,
    approval,
    execute: (input) => paid.push(input.usd),
  });
  return {
    paid,
    refund,
    agent: agentWith([{ calls: [{ tool: 'refund', input: { usd } }] }, 'Done.'], {
      tools: [refund],
      ...more,
    }),
  };
}

export const support = (by: string, more = {}) => ({ type: 'approve', by, roles: ['support'], ...more });
export const forbidden = (why: string) => ({ code: 'forbidden', message: expect.stringContaining(why) });
