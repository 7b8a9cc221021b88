import type { Snapshot } from 'xstate';
import { DetentError } from '../../guardrails/errors.ts';
import { quoted } from '../../guardrails/wording.ts';
import type { KernelEntry } from '../journal/chunks.ts';
import { Projection } from '../journal/projection.ts';
import { CorruptError, decode } from '../stores/format.ts';
import type { SessionKey, StoredSession } from '../stores/store.ts';
import type { Program, Services, Types } from './program.ts';
import { decodeSnapshot, IncompatibleError, toPersisted } from './snapshot.ts';
import { Tree } from './tree.ts';

/** A session as of one version. A transaction changes it in place, so it is discarded if that does not commit. */
export interface SessionState<T extends Types> extends Pick<StoredSession, 'version' | 'lease' | 'hasMail'> {
  key: SessionKey;
  program: Program<T>;
  /** The snapshot as it is stored at that version. */
  snapshot?: string;
  profile: T['profile'];
  tree: Tree;
  /** The control state, which is the program's `fold`. A transaction's `view` is this one's. */
  control: Projection<T['view'], T['entry']>;
  /** Further folds, by name. Each is loaded when a step first needs it. */
  loaded: Map<string, Projection<object, T['entry']>>;
}

export function noSuchSession(id: string): DetentError {
  return new DetentError('not_found', `There is no session ${quoted(id)}.`);
}

/** The program's fold, which also indexes the verdict on each message. */
function controlOf<T extends Types>(
  { store }: Services<T>,
  sessionId: string,
  { fold }: Program<T>,
): SessionState<T>['control'] {
  return new Projection<T['view'], T['entry']>(store, sessionId, {
    ...fold,
    apply(view, record, index) {
      const entry = record.entry as KernelEntry;
      if (entry.type === 'received') index.set(`message:${entry.messageId}`, { refusal: entry.refusal });
      fold.apply(view, record, index);
    },
  });
}

export function newState<T extends Types>(services: Services<T>, key: SessionKey): SessionState<T> {
  const program = services.programFor(key);
  return {
    key,
    program,
    version: 0,
    hasMail: false,
    profile: program.newProfile(services.env.now()),
    tree: new Tree(program.root, undefined, services.inspect),
    control: controlOf(services, key.id, program),
    loaded: new Map(),
  };
}

/** Reads a stored snapshot without starting its actors. Throws if it is corrupt, newer or incompatible. */
export function readSnapshot<T extends Types>(
  services: Services<T>,
  stored: StoredSession,
): { at: number; program: Program<T>; profile: T['profile']; persisted: Snapshot<unknown> } {
  const what = `Session "${stored.id}"`;
  const { at, program: name, root } = decodeSnapshot(stored.snapshot, what);
  const program = services.programFor(stored, name);
  const profile = decode<T['profile']>('profile', stored.profile, what);
  return { at, program, profile, persisted: toPersisted(root, program.charts, what) };
}

/** As `readSnapshot`, and a session that its program has no place for is incompatible too. */
export function readFitting<T extends Types>(
  services: Services<T>,
  stored: StoredSession,
): ReturnType<typeof readSnapshot<T>> {
  const read = readSnapshot(services, stored);
  const misfit = read.program.misfit?.(services, stored, read.profile);
  if (misfit) throw new IncompatibleError(`Session "${stored.id}"`, misfit);
  return read;
}

/** Whether the store has moved on from that state, or has lost it. */
export async function isOutdated<T extends Types>(
  { store }: Services<T>,
  { key, version, snapshot = '' }: Pick<SessionState<T>, 'key' | 'version' | 'snapshot'>,
): Promise<boolean> {
  const stored = await store.session(key.id);
  return (stored?.version ?? 0) !== version || (stored?.snapshot ?? '') !== snapshot;
}

/** Reads a session: its snapshot, its last checkpoint, and the journal since. `cached` is kept if it is current. */
export async function loadState<T extends Types>(
  services: Services<T>,
  id: string,
  cached?: SessionState<T>,
): Promise<SessionState<T> | undefined> {
  const { store, workerId, inspect } = services;
  const stored = await store.session(id);
  if (!stored) return undefined;
  const { agent, tenant, version, snapshot, lease, hasMail } = stored;
  const key = { id, agent, tenant };
  if (version === 0) return { ...newState(services, key), hasMail };
  // The cache is reused only while this worker holds the lease. Otherwise the session may have been deleted and another opened under its id.
  const isCurrent = cached?.version === version && cached.snapshot === snapshot;
  if (isCurrent && lease?.worker === workerId) return { ...cached, lease, hasMail };

  const { program, profile, persisted } = readSnapshot(services, stored);
  const control = controlOf(services, id, program);
  if (await control.load(version)) {
    const tree = new Tree(program.root, persisted, inspect);
    return { key, program, version, snapshot, lease, hasMail, profile, tree, control, loaded: new Map() };
  }
  // The journal does not reach that version. A delete or a failover may have come between the two reads.
  if (await isOutdated(services, { key, version, snapshot })) return loadState(services, id);
  throw new CorruptError(`The journal of session "${id}"`);
}
