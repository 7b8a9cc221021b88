import { checked, type SessionFilter, sessionFilter } from '../api/inputs.ts';
import type { Message, Page, Session } from '../api/shapes.ts';
import { iso } from '../environment.ts';
import type { Services } from '../runs/services.ts';
import { noSuchSession, restore } from '../kernel/state.ts';
import { stateOf } from '../kernel/tree.ts';
import { readJournal } from '../journal/chunks.ts';
import type { StoredSession } from '../stores/store.ts';
import { readPage } from './pages.ts';

async function findSession({ store }: Services, id: string): Promise<StoredSession> {
  const stored = typeof id === 'string' ? await store.session(id) : undefined;
  if (!stored) throw noSuchSession(id);
  return stored;
}

function toSession(stored: StoredSession): Session {
  const { id, agent, tenant } = stored;
  const { tree, at, profile } = restore(stored);
  const state = stateOf(tree.session);
  return {
    id,
    agent,
    ...(tenant !== undefined && { tenant }),
    ...(profile.context !== undefined && { context: profile.context }),
    status: state === 'ready' || state === 'compacting' || state === 'ended' ? state : 'running',
    ...(tree.runId !== undefined && { activeRunId: tree.runId }),
    queuedRunIds: tree.session.getSnapshot().context.queue,
    grants: profile.grants,
    createdAt: iso(profile.createdAt),
    updatedAt: iso(at),
  };
}

export async function getSession(services: Services, id: string): Promise<Session> {
  return toSession(await findSession(services, id));
}

export async function listSessions(services: Services, filter: SessionFilter = {}): Promise<Page<Session>> {
  const wanted = checked(sessionFilter, filter, 'filter');
  return readPage(services, wanted, (query) => services.store.sessions(query), toSession);
}

export async function messagesOf(services: Services, id: string): Promise<Message[]> {
  await findSession(services, id);
  const messages: Message[] = [];
  for await (const commit of readJournal(services.store, id, 0)) {
    for (const { entry, runId, at } of commit) {
      if (entry.type === 'message') {
        messages.push({ runId, at: iso(at), role: entry.role, kind: entry.kind, text: entry.text });
      }
    }
  }
  return messages;
}
