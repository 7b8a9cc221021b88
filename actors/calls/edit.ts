import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { isJsonObject } from '../../guardrails/json.ts';
import type { EntryOf } from '../journal/entries.ts';
import { callerOf } from '../runs/active-run.ts';
import type { Transaction } from '../runs/services.ts';
import type { CallView } from '../runs/view.ts';
import { callDigest, toolOf } from './freeze.ts';
import { type JudgedCall, readGuardrails, rule } from './rules.ts';

export interface Edit extends Omit<JudgedCall, 'call'> {
  entry: EntryOf<'edited'>;
}

/** Edited arguments pass Normalize and Policy like the model's own. If they fail, the request stays open. */
export async function checkEdit(tx: Transaction, call: CallView, edited: unknown): Promise<Edit> {
  const refuse = (why: string): never => {
    throw new DetentError('invalid_input', `The edit was refused, and the request still waits. ${why}`);
  };
  const registered = await toolOf(callerOf(tx), call);
  if (!registered) {
    throw new DetentError(
      'conflict',
      `The tool ${call.tool} was removed or changed after this call was made. Reject the request.`,
    );
  }
  if (!isJsonObject(edited)) return refuse('The input must be an object of arguments.');
  const accepted = await registered.schema.acceptEdit(edited, call.input);
  if (!accepted.ok) return refuse(accepted.problem);
  const { input, transformed, isRemade } = accepted;
  const frozen = { input, transformed, isRemade };
  const guardians = await readGuardrails(tx, [call]);
  const policy = await rule(tx, { ...call, ...frozen }, registered, guardians).catch((error: unknown) =>
    refuse(messageOf(error)),
  );
  if (policy.decision === 'deny' || policy.decision === 'block') {
    refuse(`Policy would ${policy.decision} it: ${policy.reason}`);
  }
  const digest = callDigest(call.tool, frozen);
  const entry = {
    type: 'edited',
    callId: call.id,
    ...frozen,
    digest,
    fingerprint: registered.fingerprint,
  } as const;
  return { entry, registered, policy };
}
