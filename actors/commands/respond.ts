import { jsonCopy } from '../../guardrails/json.ts';
import { checked, type Reply, reply as replySchema } from '../api/inputs.ts';
import { checkedJson, type Limits } from '../api/limits.ts';
import { applyReply } from '../calls/respond.ts';
import { childRunOfRequest } from '../runs/family.ts';
import { decodeRow, findRow, type RunRow } from '../runs/rows.ts';
import { loadedDefinition, type Services, type Worker } from '../runs/services.ts';
import { checkNeedsNoOutput } from '../workflow/lost-output.ts';
import { resultFilterFor } from './hooks.ts';

/** Answers a request. Whichever reply is committed first wins, on any server. */
export async function respond(worker: Worker, runId: string, requestId: string, given: Reply): Promise<void> {
  const reply = checkedReply(given, worker.services.limits);
  const run = await findOwner(worker.services, runId, requestId);
  if (reply.type === 'approve' && reply.input !== undefined)
    await loadedDefinition(worker.services, run.agent);
  if (reply.type === 'resolve' && reply.output !== undefined) {
    const filter = await resultFilterFor(worker.services, run, requestId);
    if (filter) reply.output = await filter.output(jsonCopy(reply.output));
  }

  const { concurrency, agents } = worker.options;
  const isWorker = concurrency > 0 && agents.includes(run.agent);
  let failure: unknown;
  await worker.command(run.sessionId, async (tx) => {
    if (reply.type === 'resolve' && reply.outcome === 'applied' && reply.output === undefined)
      checkNeedsNoOutput(tx, requestId);
    failure = await applyReply(tx, run.id, requestId, reply, isWorker);
  });
  if (failure) throw failure;
}

/** The run that made the request, if it descends from the given one. Otherwise the given one. */
async function findOwner(services: Services, runId: string, requestId: string): Promise<RunRow['run']> {
  const { run } = await findRow(services, runId);
  const rowOf = async (id: string | undefined): Promise<RunRow['run'] | undefined> => {
    const stored = id === undefined || id === runId ? undefined : await services.store.run(id);
    return stored && decodeRow(stored).run;
  };
  const owner = await rowOf(childRunOfRequest(requestId));
  for (let child = owner; owner && child; child = await rowOf(child.parent?.runId)) {
    if (child.parent?.runId === runId) return owner;
  }
  return run;
}

function checkedReply(given: Reply, limits: Limits): Reply {
  const reply = checked(replySchema, given, 'reply');
  if (reply.type === 'approve' && reply.input !== undefined) {
    return { ...reply, input: checkedJson(reply.input, 'The edited input', limits, 'argumentBytes') };
  }
  if (reply.type === 'resolve' && reply.output !== undefined) {
    return { ...reply, output: checkedJson(reply.output, 'The output', limits, 'resultBytes') };
  }
  return reply;
}
