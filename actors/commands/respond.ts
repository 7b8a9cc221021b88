import { checked, type Reply, reply as replySchema } from '../api/inputs.ts';
import { checkedJson, type Limits } from '../api/limits.ts';
import { applyReply } from '../calls/respond.ts';
import { findRow } from '../runs/rows.ts';
import { loadedAgent, type Worker } from '../runs/services.ts';

/** Answers a request. Whichever reply is committed first wins, on any server. */
export async function respond(worker: Worker, runId: string, requestId: string, given: Reply): Promise<void> {
  const reply = checkedReply(given, worker.services.limits);
  const { run } = await findRow(worker.services, runId);
  if (reply.type === 'approve' && reply.input !== undefined) await loadedAgent(worker.services, run.agent);

  await worker.command(run.sessionId, (tx) => applyReply(tx, runId, requestId, reply));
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
