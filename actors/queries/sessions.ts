import { DetentError } from '../../guardrails/errors.ts';
import { quoted } from '../../guardrails/wording.ts';
import { mediaTypeOf } from '../../harness/files/file.ts';
import { checked, type SessionFilter, sessionFilter } from '../api/inputs.ts';
import type { Message, Page, Session } from '../api/shapes.ts';
import { iso } from '../environment.ts';
import type { Services } from '../runs/services.ts';
import { noSuchSession, readSnapshot } from '../kernel/state.ts';
import { Tree } from '../kernel/tree.ts';
import { sessionOf } from '../runs/active-run.ts';
import { readJournal, unwrapped } from '../journal/entries.ts';
import { readFile } from '../journal/files.ts';
import type { StoredSession } from '../stores/store.ts';
import { readPage } from './pages.ts';

export async function findSession({ store }: Pick<Services, 'store'>, id: string): Promise<StoredSession> {
  const stored = typeof id === 'string' ? await store.session(id) : undefined;
  if (!stored?.version) throw noSuchSession(id);
  return stored;
}

function toSession(services: Services, stored: StoredSession): Session {
  const { id, agent, tenant } = stored;
  const { at, profile, program, persisted } = readSnapshot(services, stored);
  const snapshot = sessionOf(new Tree(program.root, persisted)).getSnapshot();
  const { runId, queue } = snapshot.context;
  const working = snapshot.hasTag('compacting') ? 'compacting' : 'running';
  return {
    id,
    agent,
    ...(tenant !== undefined && { tenant }),
    ...(profile.context !== undefined && { context: profile.context }),
    status: snapshot.status === 'done' ? 'ended' : snapshot.hasTag('idle') ? 'ready' : working,
    ...(runId !== undefined && { activeRunId: runId }),
    queuedRunIds: queue,
    grants: profile.grants,
    ...(profile.fork && { forkedFrom: { sessionId: profile.fork.sessionId, runId: profile.fork.runId } }),
    createdAt: iso(profile.createdAt),
    updatedAt: iso(at),
  };
}

export async function getSession(services: Services, id: string): Promise<Session> {
  return toSession(services, await findSession(services, id));
}

export async function listSessions(services: Services, filter: SessionFilter = {}): Promise<Page<Session>> {
  const wanted = checked(sessionFilter, filter, 'filter');
  return readPage(
    services,
    wanted,
    (query) => services.store.sessions(query),
    (stored) => toSession(services, stored),
  );
}

export async function messagesOf(services: Services, id: string): Promise<Message[]> {
  await findSession(services, id);
  const messages: Message[] = [];
  for await (const commit of readJournal(services.store, id, 0)) {
    for (const { entry, runId, at } of commit.map(unwrapped)) {
      if (entry.type === 'imported') {
        const { role, text } = entry;
        messages.push({ runId, at: iso(at), role, kind: role === 'user' ? 'request' : 'answer', text });
      }
      if (entry.type === 'message') {
        const { type: _type, ...message } = entry;
        messages.push({ runId, at: iso(at), ...message });
      }
    }
  }
  return messages;
}

export async function fileOf(
  services: Services,
  id: string,
  fileId: string,
): Promise<{ mediaType: string; data: Uint8Array }> {
  await findSession(services, id);
  const data = await readFile(services.store, id, fileId);
  const mediaType = data && (await mediaTypeOf(data));
  if (data && mediaType) return { mediaType, data };
  throw new DetentError('not_found', `Session "${id}" has no file ${quoted(fileId)}.`);
}
