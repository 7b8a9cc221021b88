// The sending end of a session's inbox.
import { DetentError } from '../../guardrails/errors.ts';
import { encode } from '../stores/format.ts';
import type { SessionKey } from '../stores/store.ts';
import { topic } from '../stores/topics.ts';
import { type Verdict, verdictOn } from './mailbox.ts';
import type { Change, Services, Types } from './program.ts';
import { noSuchSession } from './state.ts';
import { Watch } from './watch.ts';
import type { Worker } from './worker.ts';

/** How long a sender leaves its message to the lease's holder, who may be dead, before it takes the mail itself. */
const HOLDER_WAIT_MS = 300;

/**
 * Applies a message to a session, and resolves once that is stored. Throws what the program refused it with.
 * `opens` creates the session if there is none.
 *
 * A sender that raced a busy holder for the commit could lose for ever. So while another worker holds the
 * session, the message goes to its inbox, and the store accepts no further commit until one takes it.
 */
export async function deliver<T extends Types>(
  worker: Worker<T>,
  sessionId: string,
  message: T['message'],
  opens?: SessionKey,
): Promise<void> {
  const { services } = worker;
  let isApplied = false;
  const applyUnlessHeld: Change<T> = async (tx) => {
    const { lease, program } = tx.state;
    isApplied = !lease || lease.expired || lease.worker === services.workerId;
    if (isApplied) await program.receive(tx, message);
  };
  await worker.command(sessionId, applyUnlessHeld, opens);
  if (isApplied) return;

  const id = services.env.id();
  const { inboxMessages } = worker.options;
  const result = await services.store.post(
    sessionId,
    { id, body: encode('message', message) },
    inboxMessages,
  );
  if (result === 'missing') throw noSuchSession(sessionId);
  if (result === 'full') {
    const limit = `${inboxMessages} messages waiting, which is the limit`;
    throw new DetentError(
      'too_large',
      `Session "${sessionId}" has ${limit}. Wait, or raise limits.inboxMessages.`,
    );
  }
  await waitForHolder(services, sessionId);
  const { refusal } = await verdictOf(worker, sessionId, id);
  if (refusal) throw new DetentError(refusal.code, refusal.message);
}

/** Every transaction begins by taking the mail, so this finds the verdict whether or not the holder gave it. */
async function verdictOf<T extends Types>(
  worker: Worker<T>,
  sessionId: string,
  id: string,
): Promise<Verdict> {
  for (;;) {
    let found: { verdict?: Verdict; hadMail?: boolean } = {};
    await worker.command(sessionId, async ({ state }) => {
      found = { verdict: await verdictOn(state, id), hadMail: state.hasMail };
    });
    if (found.verdict) return found.verdict;
    // With mail, the holder took the message between two reads, or it lies beyond the inbox's first page.
    if (found.hadMail) continue;
    const cause = 'as in a failover, or because the session was deleted and opened anew';
    throw new DetentError(
      'store_unavailable',
      `The store has lost a message to session "${sessionId}", ${cause}. Send it again.`,
    );
  }
}

async function waitForHolder<T extends Types>(services: Services<T>, sessionId: string): Promise<void> {
  const timeout = new AbortController();
  const stopTimer = services.env.after(HOLDER_WAIT_MS, () => timeout.abort());
  const watch = new Watch(services, timeout.signal);
  try {
    await watch.listen(topic.session(sessionId));
    while (!watch.isOver) {
      const stored = await services.store.session(sessionId);
      if (!stored?.hasMail || stored.lease?.expired !== false) return;
      await watch.next();
    }
  } finally {
    stopTimer();
    watch.close();
  }
}
