import { z } from 'zod';
import { budgetSchema } from '../../guardrails/budget.ts';
import { startOptions } from './inputs.ts';

export const schedule = z.strictObject({
  /** Its last tick is stored under this name, and the ids of its runs begin with it. */
  name: z.string().regex(/^[\w-]{1,64}$/, 'Must be 1 to 64 letters, digits, _ or -'),
  /** Five fields, or six with the seconds first. */
  cron: z.string(),
  /** An IANA name. UTC by default. */
  timeZone: budgetSchema.shape.timeZone,
  /** The name of an agent or a workflow. */
  agent: z.string(),
  input: startOptions.shape.context,
  tenant: startOptions.shape.tenant,
  context: startOptions.shape.context,
});

export const scheduleInfo = z.object({
  name: z.string(),
  cron: z.string(),
  timeZone: z.string(),
  agent: z.string(),
  tenant: z.string().optional(),
  lastTick: z.iso.datetime().optional(),
  /** The last tick started no run. */
  skipped: z.literal(true).optional(),
  /** The newest run that it started, which retention may have deleted. */
  lastRunId: z.string().optional(),
  nextTick: z.iso.datetime().optional(),
});

export type Schedule = z.infer<typeof schedule>;
export type ScheduleInfo = z.infer<typeof scheduleInfo>;
