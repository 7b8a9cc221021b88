// What this process's definitions would do to a stored run, found without stepping it.
import { DetentError } from '../../guardrails/errors.ts';
import type { Misfit } from '../api/diagnostics.ts';
import { toolOf } from '../calls/freeze.ts';
import { IncompatibleError } from '../kernel/snapshot.ts';
import { loadState, readFitting } from '../kernel/state.ts';
import { decodeRequest, decodeRow, findRun } from '../runs/rows.ts';
import { loadedDefinition, type Services } from '../runs/services.ts';
import type { StoredRun } from '../stores/store.ts';

export async function misfitsOf(services: Services, runId: string): Promise<Misfit[]> {
  const stored = await findRun(services, runId);
  const { agent, sessionId, finishReason } = decodeRow(stored).run;
  const session = finishReason ? undefined : await services.store.session(sessionId);
  if (!session) return [];
  if (!services.definitions.has(agent)) {
    return [{ kind: 'orphaned', runId, agent, reason: `No agent or workflow is named "${agent}".` }];
  }
  try {
    readFitting(services, session);
    return await supersededIn(services, stored);
  } catch (error) {
    const isUnreadable = error instanceof DetentError && error.code === 'unsupported_format';
    if (error instanceof IncompatibleError)
      return [{ kind: 'incompatible', runId, agent, reason: error.detail }];
    if (isUnreadable) return [{ kind: 'incompatible', runId, agent, reason: error.message }];
    throw error;
  }
}

async function supersededIn(services: Services, stored: StoredRun): Promise<Misfit[]> {
  const { id: runId, agent, sessionId } = decodeRow(stored).run;
  const approvals = stored.requests.map(decodeRequest).filter(({ type }) => type === 'approval');
  if (approvals.length === 0) return [];
  const definition = await loadedDefinition(services, agent);
  const state = await loadState(services, sessionId);
  const misfits: Misfit[] = [];
  for (const { id: requestId, callId, tool } of approvals) {
    const call = state?.control.view.calls.get(callId);
    if (!call || (await toolOf(definition, call))) continue;
    const reason = definition.registry.get(tool)
      ? `The version, the schema or readOnly of ${tool} has changed since the call was made.`
      : `The tool ${tool} was removed, or its plugin did not load.`;
    misfits.push({ kind: 'superseded', runId, agent, requestId, tool, reason });
  }
  return misfits;
}
