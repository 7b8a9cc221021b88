import { DetentError, messageOf } from '../../guardrails/errors.ts';
import { sleep } from '../environment.ts';
import { IncompatibleError } from '../kernel/snapshot.ts';
import { loadState, noSuchSession, readFitting } from '../kernel/state.ts';
import { Tree } from '../kernel/tree.ts';
import { tag } from '../runs/family.ts';
import { decodeRow } from '../runs/rows.ts';
import { sessionOf } from '../runs/active-run.ts';
import type { Profile, Services, Worker } from '../runs/services.ts';
import { CorruptError, decode } from '../stores/format.ts';
import { isOutage, type StoredSession } from '../stores/store.ts';
import { topic } from '../stores/topics.ts';

const EXPIRED_A_BATCH = 100;
const RETENTION_PAUSE_MS = 1000;
const CHILDREN_A_PAGE = 100;

function stillBusy(sessionId: string, runId: string | undefined): DetentError {
  return new DetentError(
    'conflict',
    `Session "${sessionId}" has an unfinished run, "${runId}". Wait for it, or cancel it.`,
  );
}

export function endSession(worker: Worker, sessionId: string): Promise<void> {
  return worker.command(sessionId, (tx) => {
    const session = sessionOf(tx.tree);
    if (session.getSnapshot().status === 'done' || tx.trySend(session, { type: 'end' })) return;
    throw stillBusy(sessionId, tx.tree.work.runId);
  });
}

function isUnreadable(error: unknown): boolean {
  return error instanceof CorruptError || error instanceof IncompatibleError;
}

/** Such a child can never report its end, so its root can never be cancelled. */
async function hasUnreadableChild(services: Services, rootId: string): Promise<boolean> {
  const statuses = ['running', 'waiting', 'paused'] as const;
  const query = { tag: tag.descendantOf(rootId), limit: 1000 };
  for (const { item } of (
    await Promise.all(statuses.map((status) => services.store.runs({ ...query, status })))
  ).flat()) {
    if (await loadState(services, decodeRow(item).run.sessionId).then(() => false, isUnreadable)) return true;
  }
  return false;
}

/** Throws if the session must be kept: it is busy, a child's, of a newer format, or incompatible and not forced. */
async function checkDeletable(services: Services, stored: StoredSession, force: boolean): Promise<void> {
  try {
    const root = decode<Profile>('profile', stored.profile, `Session "${stored.id}"`).ancestors?.[0]
      ?.sessionId;
    if (root !== undefined) {
      throw new DetentError(
        'conflict',
        `Session "${stored.id}" is that of a child run. Delete "${root}", which takes its whole family.`,
      );
    }
    const { program, persisted } = readFitting(services, stored);
    const { runId } = new Tree(program.root, persisted).work;
    // A run whose journal cannot be read cannot be cancelled either, so it does not count.
    if (runId === undefined || !(await loadState(services, stored.id))) return;
    if (!(force && (await hasUnreadableChild(services, stored.id)))) throw stillBusy(stored.id, runId);
  } catch (error) {
    // Deleting is the one thing that can be done with a corrupt session.
    if (!(error instanceof CorruptError || (force && error instanceof IncompatibleError))) throw error;
  }
}

/** The children go first, so that a crash leaves none without its root. False if the root has changed meanwhile. */
async function deleteFamily({ store }: Services, root: StoredSession): Promise<boolean> {
  for (;;) {
    const page = await store.runs({ tag: tag.descendantOf(root.id), limit: CHILDREN_A_PAGE });
    if (page.length === 0) return store.delete(root, root.version);
    // Checked after the page was read: a root that has taken a new run may have new children in it.
    if ((await store.session(root.id))?.version !== root.version) return false;
    for (const { item } of page) {
      const child = await store.session(decodeRow(item).run.sessionId);
      if (child) await store.delete(child, child.version);
    }
  }
}

export async function deleteSession(
  services: Services,
  sessionId: string,
  { force = false }: { force?: boolean } = {},
): Promise<void> {
  const { store } = services;
  for (;;) {
    const stored = await store.session(sessionId);
    if (!stored?.version) throw noSuchSession(sessionId);
    await checkDeletable(services, stored, force);
    if (await deleteFamily(services, stored)) break;
  }
  store.notifier.publish(topic.session(sessionId), sessionId);
}

/** Deletes the sessions that have had no run for that long, until the runtime closes. */
export async function retain(services: Services, retentionMs: number | undefined): Promise<void> {
  if (retentionMs === undefined) return;
  const { store, env, definitions, logger, closing } = services;
  /** Those that this process cannot delete. They stay the oldest, so each batch has to look past them. */
  const kept = new Set<string>();

  async function expire(session: StoredSession): Promise<boolean> {
    try {
      await checkDeletable(services, session, false);
      return await deleteFamily(services, session);
    } catch (error) {
      if (isOutage(error) || (error instanceof DetentError && error.code === 'conflict')) return false;
      kept.add(session.id);
      logger.warn({ sessionId: session.id, error: messageOf(error) }, 'An expired session was kept.');
      return false;
    }
  }

  /** Says whether more may be waiting. */
  async function expireBatch(agent: string, before: number): Promise<boolean> {
    const expired = async (): Promise<string[]> =>
      (await store.idle(agent, before, EXPIRED_A_BATCH + kept.size)).filter((id) => !kept.has(id));
    const sessions = await Promise.all((await expired()).map((id) => store.session(id)));
    if (sessions.length === 0) return false;
    // Asked again, since one may have taken a run before its version was read.
    const stillExpired = new Set(await expired());
    const deleted = await Promise.all(
      sessions.flatMap((each) => (each && stillExpired.has(each.id) ? expire(each) : [])),
    );
    return sessions.length >= EXPIRED_A_BATCH && deleted.includes(true);
  }

  while (!closing.aborted) {
    let isBehind = false;
    for (const agent of definitions.keys()) {
      // The sweep for due sessions reports a store that cannot be read.
      if (await expireBatch(agent, env.now() - retentionMs).catch(() => false)) isBehind = true;
    }
    await sleep(env, isBehind ? 0 : RETENTION_PAUSE_MS, closing);
  }
}
