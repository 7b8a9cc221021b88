// Compiled by standard-schema.test.ts, and never run.
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { tool, type ToolSet } from 'ai';
import { type } from 'arktype';
import { defineAgent, defineTool } from 'detent';
import { fromAiSdk } from 'detent/ai-sdk';
import * as v from 'valibot';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';

type Input = { usd: number };
const named = { name: 'refund', description: 'Refund an order' };

const tools = [
  defineTool({
    ...named,
    input: z.object({ usd: z.string().transform(Number) }),
    execute: (input) => expectTypeOf(input).toEqualTypeOf<Input>(),
  }),
  defineTool({
    ...named,
    input: mini.object({ usd: mini.number() }),
    execute: (input) => expectTypeOf(input).toEqualTypeOf<Input>(),
  }),
  defineTool({
    ...named,
    input: type({ usd: 'string.numeric.parse' }),
    execute: (input) => expectTypeOf(input).toEqualTypeOf<Input>(),
  }),
  defineTool({
    ...named,
    input: toStandardJsonSchema(v.object({ usd: v.number() })),
    execute: (input) => expectTypeOf(input).toEqualTypeOf<Input>(),
  }),
  defineTool<Input>({
    ...named,
    input: { type: 'object' },
    execute: (input) => expectTypeOf(input).toEqualTypeOf<Input>(),
  }),
];

const refund = tool({ inputSchema: z.object({ usd: z.number() }), execute: ({ usd }) => usd });
declare const anyTools: ToolSet;

const agent = defineAgent({
  name: 'support',
  model: 'openai:gpt-5',
  output: type({ done: 'boolean' }),
  tools: [
    ...tools,
    ...fromAiSdk(anyTools),
    ...fromAiSdk({ refund }, { refund: { spends: ({ usd }) => ({ usd }) } }),
  ],
});

agent.output?.parse({ done: true });
expectTypeOf(agent.tools![0]!.input).toEqualTypeOf<z.ZodType | Record<string, unknown>>();

// @ts-expect-error The tool set has no such tool.
fromAiSdk({ refund }, { refnud: { tier: 'mid' } });
// @ts-expect-error The input has no such field.
fromAiSdk({ refund }, { refund: { spends: ({ eur }) => ({ eur }) } });
