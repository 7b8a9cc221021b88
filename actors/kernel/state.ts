import type { Snapshot } from 'xstate';
import { DetentError } from '../../guardrails/errors.ts';
import { cloneJson } from '../../guardrails/json.ts';
import type { Json, Scope } from '../../guardrails/types.ts';
import { quoted } from '../../guardrails/wording.ts';
import { readJournal } from '../journal/chunks.ts';
import { SessionView } from '../runs/view.ts';
import { CorruptError, decode } from '../stores/format.ts';
import type { SessionKey, StoredSession } from '../stores/store.ts';
import type { Services } from '../runs/services.ts';
import { type Inspector, Tree } from './tree.ts';

/** What is stored of a session and seldom changes. */
export interface Profile {
  createdAt: number;
  context?: Json;
  grants: string[];
}

export interface SnapshotDocument {
  at: number;
  tree: Snapshot<unknown>;
}

/** A session as of one version. A tx changes it in place, so it is thrown away if that is not committed. */
export interface SessionState {
  key: SessionKey;
  version: number;
  /** As it is stored at that version. */
  snapshot?: string;
  lease?: StoredSession['lease'];
  profile: Profile;
  tree: Tree;
  view: SessionView;
  /** The run whose row this process last stored as `running`, and blocked on nothing. */
  unhinderedRunId?: string;
}

export function scopeOf({ key, profile }: SessionState): Scope {
  // A copy, since it goes to the user's code.
  return {
    tenant: key.tenant,
    context: profile.context === undefined ? undefined : cloneJson(profile.context),
  };
}

export function noSuchSession(id: string): DetentError {
  return new DetentError('not_found', `There is no session ${quoted(id)}.`);
}

export function newState(
  { env, limits, inspect }: Services,
  key: SessionKey,
  context: Json | undefined,
): SessionState {
  const profile = { createdAt: env.now(), context, grants: [] };
  return {
    key,
    version: 0,
    profile,
    tree: new Tree(undefined, inspect),
    view: new SessionView(limits.shownChars),
  };
}

export function restore(
  stored: StoredSession,
  inspect?: Inspector,
): { profile: Profile; tree: Tree; at: number } {
  const what = `Session "${stored.id}"`;
  const profile = decode<Profile>('profile', stored.profile, what);
  const { at, tree } = decode<SnapshotDocument>('snapshot', stored.snapshot, what);
  if (!tree) throw new CorruptError(what);
  try {
    return { profile, at, tree: new Tree(tree, inspect) };
  } catch (error) {
    throw new CorruptError(what, error);
  }
}

/** Reads a session. Its holder may give an earlier state of it: that is used up, and only the entries since are read. */
export async function loadState(
  services: Services,
  id: string,
  remembered?: SessionState,
): Promise<SessionState | undefined> {
  const stored = await services.store.session(id);
  if (!stored) return undefined;
  const { agent, tenant, version, snapshot, lease } = stored;
  // With the lease gone, the session may have been deleted, and another opened under its id.
  const earlier = lease?.worker === services.workerId ? remembered : undefined;
  if (earlier?.version === version) return { ...earlier, lease };

  const { profile, tree } = restore(stored, services.inspect);
  const view = earlier?.view ?? new SessionView(services.limits.shownChars);
  let reached = earlier?.version ?? 0;
  for await (const commit of readJournal(services.store, id, reached)) {
    for (const record of commit) view.apply(record);
    view.forgetEndedRuns();
    reached = commit.at(-1)?.id ?? reached;
    if (reached >= version) break;
  }
  if (reached === version)
    return { key: { id, agent, tenant }, version, snapshot, lease, profile, tree, view };
  // It may have been deleted between the two reads, and even opened again.
  if ((await services.store.session(id))?.snapshot !== snapshot) return loadState(services, id);
  throw new CorruptError(`The journal of session "${id}"`);
}
