// The receiving end of a session's inbox. A message leaves the inbox in the commit that applies it, and its id
// is journalled there, so one that was delivered twice is applied once.
import { DetentError, errorFields, messageOf } from '../../guardrails/errors.ts';
import type { Refusal } from '../journal/chunks.ts';
import { decode, isNewer } from '../stores/format.ts';
import { isOutage } from '../stores/store.ts';
import type { Types } from './program.ts';
import { settleWithoutEffects } from './settle.ts';
import type { SessionState } from './state.ts';
import type { Transaction } from './transaction.ts';

export interface Verdict {
  refusal?: Refusal;
}

/** What became of a message, if it has been taken. */
export function verdictOn<T extends Types>(
  { control }: SessionState<T>,
  messageId: string,
): Promise<Verdict | undefined> {
  return control.index.get(`message:${messageId}`);
}

/**
 * Applies the waiting messages in order. A refused one may have changed the transaction before it threw. So it
 * is added to `refusals` and this gives false: start again with a fresh transaction, which only records it.
 */
export async function takeMail<T extends Types>(
  tx: Transaction<T>,
  refusals: Map<string, Refusal>,
): Promise<boolean> {
  const { key, program } = tx.state;
  for (const { id, body } of await tx.services.store.inbox(key.id)) {
    tx.staged.taken.push(id);
    const earlier = await verdictOn(tx.state, id);
    const refusal = earlier ? earlier.refusal : refusals.get(id);
    try {
      if (!earlier && !refusal) {
        await program.receive(tx, decode<T['message']>('message', body, `A message to session "${key.id}"`));
      }
    } catch (error) {
      // A message of a newer format is left for the newer Detent that sent it.
      if (isOutage(error) || isNewer('message', body)) throw error;
      // Any other is refused, even for a bug. At the head of the inbox it would block every commit, a cancel's too.
      const isExpected = error instanceof DetentError;
      if (!isExpected)
        tx.services.logger.error(
          { sessionId: key.id, ...errorFields(error) },
          'A message could not be applied.',
        );
      refusals.set(id, { code: isExpected ? error.code : 'conflict', message: messageOf(error) });
      return false;
    }
    tx.write({ type: 'received', messageId: id, refusal }, '');
    // The next message finds the tree as it would in a commit of its own.
    await settleWithoutEffects(tx);
  }
  return true;
}
