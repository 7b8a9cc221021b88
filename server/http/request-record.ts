// A request that has closed is in no list, so what became of it is read from its run's journal.
import { DetentError, type Request, type Runtime } from 'detent';
import { z } from 'zod';
import * as inputs from '../../actors/api/inputs.ts';
import * as schemas from './schemas.ts';

export const requestRecord = z.object({
  request: schemas.request,
  closed: z
    .object({ at: z.iso.datetime(), resolution: z.string(), reply: inputs.reply.optional() })
    .optional()
    .describe('Absent while it is open.'),
});

export type RequestRecord = z.infer<typeof requestRecord>;

export async function recordOf(runtime: Runtime, runId: string, requestId: string): Promise<RequestRecord> {
  let request: Request | undefined;
  for await (const event of runtime.events(runId, { follow: false })) {
    if (!('requestId' in event) || event.requestId !== requestId) continue;
    if (event.type !== 'request.closed') request = event.request;
    else if (request)
      return { request, closed: { at: event.at, resolution: event.resolution, reply: event.reply } };
  }
  if (request) return { request };
  throw new DetentError(
    'not_found',
    `Run "${runId}" made no such request. A child's is under the child's id.`,
  );
}
