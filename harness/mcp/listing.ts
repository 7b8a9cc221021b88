import { z } from 'zod';
import type { Effect, Tier } from '../../guardrails/types.ts';
import type { Tool } from '../tools/tool.ts';
import type { McpOptions } from './settings.ts';

const hint = z.boolean().optional().catch(undefined);
const hints = z.object({
  readOnlyHint: hint,
  destructiveHint: hint,
  idempotentHint: hint,
  openWorldHint: hint,
});
type Hints = z.output<typeof hints>;

/** A tool as a server lists it. Only the name is indispensable. */
export const listing = z.object({
  name: z.string().min(1),
  title: z.string().catch(''),
  description: z.string().catch(''),
  inputSchema: z.unknown().default({ type: 'object' }),
  annotations: hints.catch({}),
  execution: z.object({ taskSupport: z.string().optional() }).catch({}),
});
export type Listing = z.output<typeof listing>;

/** All of a Detent tool that follows from a listing. */
export function describeTool(server: string, listed: Listing, options: McpOptions): Omit<Tool, 'execute'> {
  const believed: Hints = options.trusted ? listed.annotations : {};
  const tier = new Map(Object.entries(options.tiers ?? {})).get(listed.name) ?? tierOf(believed);
  const readOnly = believed.readOnlyHint === true;
  // The protocol's default is an open world. Any server may confirm that, and only a trusted one may deny it.
  const isOpenWorld = believed.openWorldHint !== false;
  const isAssumed = isOpenWorld && listed.annotations.openWorldHint !== true;
  const effects: Effect[] = readOnly ? [] : ['write'];
  if (isOpenWorld) effects.push('network');
  return {
    name: `${server}__${listed.name}`,
    description: listed.description || listed.title,
    input: asSchema(listed.inputSchema),
    tier,
    effects,
    assumedEffects: isAssumed ? ['network'] : [],
    readOnly,
    idempotent: believed.idempotentHint === true,
    timeoutMs: options.timeoutMs,
  };
}

/** Why no model may be offered the tool, if there is a reason. */
export function disabledReason({ name, execution }: Listing, options: McpOptions): string | undefined {
  if (options.disabledTools?.includes(name)) return 'It is listed in disabledTools.';
  if (options.enabledTools?.includes(name) === false) return 'It is not listed in enabledTools.';
  if (execution.taskSupport !== 'required') return undefined;
  return 'Its server runs it only as an MCP task, and Detent does not support tasks.';
}

function tierOf({ readOnlyHint, destructiveHint, openWorldHint }: Hints): Tier {
  if (readOnlyHint) return openWorldHint ? 'mid' : 'low';
  return destructiveHint === false && openWorldHint === false ? 'mid' : 'high';
}

/** What is not an object is wrapped in one, for the registry to judge like any other schema. */
function asSchema(schema: unknown): Record<string, unknown> {
  return (
    z.record(z.string(), z.unknown()).safeParse(schema ?? { type: 'object' }).data ?? { allOf: [schema] }
  );
}
