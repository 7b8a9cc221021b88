// The runtime's own shapes, under the names that they have in the OpenAPI document, and what only HTTP adds.
import { z } from '@hono/zod-openapi';
import * as inputs from '../../actors/api/inputs.ts';
import { scheduleInfo } from '../../actors/api/schedules.ts';
import * as shapes from '../../actors/api/shapes.ts';
import { bounded } from './limits.ts';
import { caller as callerShape } from './options.ts';
import { problem as problemShape } from './problems.ts';

/** Names a copy. zod's own `meta({ id })` would claim the name for the whole process. */
function named<Schema extends z.ZodType>(name: string, schema: Schema): Schema {
  return schema.clone().openapi(name);
}

function pageOf<Item extends z.ZodType>(item: Item): z.ZodType<shapes.Page<z.output<Item>>> {
  return z.object({ items: z.array(item), cursor: z.string().optional() });
}

export const problem = named('Problem', problemShape);
export const caller = named('Caller', callerShape);
export const request = named('Request', shapes.request);
export const run = named('Run', shapes.run.extend({ requests: z.array(request) }));
export const evidence = named('Evidence', shapes.evidence);
export const session = named('Session', shapes.session);
export const message = named('Message', shapes.message);
export const sessionExport = named(
  'SessionExport',
  shapes.sessionExport.extend({
    session,
    messages: z.array(message),
    runs: z.array(run.and(z.object({ evidence: z.array(evidence) }))),
  }),
);
export const agent = named('Agent', shapes.agent);
export const workflow = named('Workflow', shapes.workflow);
export const tool = named('Tool', shapes.tool);
export const guardrails = named('Guardrails', shapes.guardrails);
export const schedule = named('Schedule', scheduleInfo);
export const plugin = named('Plugin', shapes.plugin);

export const runPage = pageOf(run);
export const requestPage = z.object({
  items: z.array(request),
  cursor: z.string().optional(),
  total: z.int(),
});
export const sessionPage = pageOf(session);

export const startOptions = inputs.startOptions.extend({
  goals: bounded(inputs.startOptions.shape.goals.unwrap()).optional(),
  history: bounded(inputs.startOptions.shape.history.unwrap()).optional(),
});
export const start = named(
  'Start',
  startOptions.extend({
    agent: z.string().describe('The name of an agent or a workflow.'),
    input: shapes.json
      .optional()
      .describe(
        "An agent's is text, or a list of { type: 'text', text } and { type: 'file', mediaType, data, name? } with data as base64. A workflow's is any JSON.",
      ),
  }),
);
export const fork = named('Fork', inputs.forkOptions);
export const steer = bounded(named('Steer', inputs.steer));
export const send = named('Send', inputs.sendOptions.extend({ event: inputs.workflowEvent }));
export const callResult = named('CallResult', inputs.callResult);
export const guardrailsPatch = bounded(named('GuardrailsPatch', inputs.guardrailsPatch));

// Who answers is the service's to say. So are their `roles`, which replace any in the body.
const [approve, reject, resolve] = inputs.reply.options;
export const replies = {
  approve: approve.omit({ via: true, subject: true }),
  reject: reject.omit({ via: true, subject: true }),
  resolve: resolve.omit({ via: true, subject: true }),
};
export const reply = named(
  'Reply',
  z.discriminatedUnion('type', [replies.approve, replies.reject, replies.resolve]),
);

export const byId = z.object({ id: inputs.name });
export const byName = z.object({ name: inputs.name });
export const erasure = inputs.erasure;
export const erased = z.object({ deleted: z.int(), busy: z.int() });

export const byTenant = inputs.requestFilter.pick({ tenant: true });

const limit = z.preprocess(Number, inputs.requestFilter.shape.limit.unwrap()).optional();
export const runQuery = inputs.runFilter.extend({ limit });
export const requestQuery = inputs.requestFilter.extend({ limit });
export const sessionQuery = inputs.sessionFilter.extend({ limit });

export const waitQuery = z
  .strictObject({
    wait: z
      .enum(['true', 'false'])
      .optional()
      .describe('Respond once the run is neither queued nor running.'),
    until: inputs.waitOptions.shape.until.describe(
      'Implies wait. With `ended`, respond only once the run has ended.',
    ),
  })
  .refine(({ wait, until }) => wait !== 'false' || until === undefined, {
    path: ['until'],
    error: 'Cannot be given with wait=false',
  });

export type WaitQuery = z.infer<typeof waitQuery>;

type Position = z.ZodOptional<z.ZodString>;

/** The two places where a client may say how far it has read. */
export function resumable(pattern = /^\d{1,15}$/): {
  query: z.ZodObject<{ after: Position }, z.core.$strict>;
  headers: z.ZodObject<{ 'last-event-id': Position }>;
} {
  const position = z.string().regex(pattern, 'Must be the id of an event of this stream').optional();
  return { query: z.strictObject({ after: position }), headers: z.object({ 'last-event-id': position }) };
}
