// The durable contract of both stores. They keep documents as opaque text, and know only what they index.
import type { Counters } from '../../guardrails/budget.ts';
import { DetentError } from '../../guardrails/errors.ts';
import type { Logger } from '../../harness/agent/logger.ts';
import type { RunStatus } from '../api/shapes.ts';
import type { Notifier } from './notifier.ts';

/** A page of a journal or an inbox ends with the item that takes it past this size, as stored or as text. */
export const PAGE_BYTES = 1024 * 1024;

/** How many sessions whose deadline has passed one call of `due` moves to their tenants' queues. */
export const PROMOTED_A_SWEEP = 1000;

/** Where sessions are kept. Make one with `sqliteStore` or `redisStore`, and give it to `createRuntime`. */
export interface Store {
  readonly kind: 'sqlite' | 'redis';
  /** @internal */
  connect(options: ConnectOptions): Promise<Connection>;
}

export interface ConnectOptions {
  logger: Logger;
  /** The clock of a store that has none of its own. */
  now: () => number;
  /** Refuses a store of an older format, which would otherwise be upgraded. */
  keepsFormat?: boolean;
}

export interface SessionKey {
  id: string;
  agent: string;
  tenant?: string;
}

export interface StoredSession extends SessionKey {
  /**
   * The id of the journal's last entry. Every commit raises it, so it is also the fencing token. It is 0,
   * with an empty profile and snapshot, for a session that a message opened and nobody has committed to.
   */
  version: number;
  profile: string;
  snapshot: string;
  /** Whether it has run out goes by the store's clock. */
  lease?: { worker: string; expired: boolean };
  hasMail: boolean;
}

/** A message in a session's inbox. */
export interface Mail {
  id: string;
  body: string;
}

/** A message that one session's commit leaves in the inbox of another. */
export interface OutgoingMail extends Mail {
  to: SessionKey;
  /** Creates the session, at version 0, if there is none. Without this, such a message is dropped. */
  opens?: boolean;
}

export interface StoredRun {
  row: string;
  lines: string[];
  requests: string[];
}

/** A reservation, or with negative amounts a release. No counter may be raised past its cap. */
export interface Spending {
  /** Whose budget it is, if not that of the session's agent. The tenant is always the session's. */
  agent?: string;
  day: string;
  amounts: Counters;
  caps?: Counters;
}

/** All of it is stored, or none. */
export interface Commit {
  session: SessionKey;
  /** 0 creates the session, unless a message has. */
  expectedVersion: number;
  /**
   * The snapshot of that version. A version's number is used again after a failover that lost it, or once its
   * session is deleted and opened anew, and this tells the two apart.
   */
  expectedSnapshot?: string;
  version: number;
  snapshot: string;
  profile?: string;
  /** The new journal entries, of which the last has the id `version`. */
  chunk: string;
  /** Given by a commit that takes or keeps the lease: refused while another worker holds the lease. 0 ms releases. */
  lease?: { worker: string; ms: number };
  /** When a worker must look at the session, once nobody holds it. */
  dueAt?: number;
  /** It is due now, for a run that has not begun. It waits behind its tenant's sessions that have. */
  isNewWork?: boolean;
  /** Since when it has had no unfinished run. Ignored while a worker holds it. */
  idleSince?: number;
  /** Named bytes that belong to the session, such as a checkpoint or a large result. Each replaces its namesake. */
  blobs: { key: string; bytes: Uint8Array }[];
  /**
   * The ids of the messages to remove from the inbox. A commit that takes none is stale while any waits,
   * so a session that commits without pause still gets its mail. One that takes a message which is not there is
   * stale too: a failover may have lost it, along with the commit that sent it.
   */
  taken: string[];
  /** Delivered with the commit, whatever the size of the inbox. */
  sent: OutgoingMail[];
  /** The id of a new run must be free. Its `tags` are indexed then, and never change. */
  runs: { id: string; status: RunStatus; isNew: boolean; row: string; tags?: string[] }[];
  lines: { runId: string; position: number; line: string }[];
  /** One that is open already is replaced, and keeps its position. */
  opened: { id: string; runId: string; request: string }[];
  closed: { id: string; runId: string }[];
  feed: string[];
  /** Settings as they were read, by key. The commit is stale if one has changed. */
  settings?: Record<string, string>;
  /** New values for some of the keys in `settings`, which makes the commit their compare-and-set too. */
  nextSettings?: Record<string, string>;
  spendings: Spending[];
  /** Topics to tell, with the session's id as the message. */
  signals: string[];
  /** It must outlive a power cut and, on Redis with `replicas`, a failover. */
  sync: boolean;
  /** A caller will be told that it is stored, so it must outlive a failover. */
  hasCaller?: boolean;
}

export interface PageQuery {
  tenant?: string;
  /** The `position` of the previous page's last item. */
  cursor?: number;
  limit: number;
}

export interface RunQuery extends PageQuery {
  agent?: string;
  status?: RunStatus;
  sessionId?: string;
  tag?: string;
}

export interface Positioned<Item> {
  position: number;
  item: Item;
}

export interface Due {
  ids: string[];
  /** The next deadline. */
  nextAt?: number;
}

/** Every method throws `store_unavailable` when the store cannot be reached. */
export interface Connection {
  readonly kind: 'sqlite' | 'redis';
  readonly notifier: Notifier;

  commit(commit: Commit): Promise<'committed' | 'stale'>;
  /** Extends the lease, unless it has gone to another worker. */
  renew(
    session: SessionKey,
    worker: string,
    ms: number,
  ): Promise<Pick<StoredSession, 'version' | 'hasMail'> | undefined>;
  /**
   * Appends to a session's inbox, and leaves its version alone. A message whose id is in the inbox already
   * is `posted`, and not added again. Like `sent`, it signals `topic.worker` of the lease's holder, if any.
   */
  post(sessionId: string, mail: Mail, capacity: number): Promise<'posted' | 'full' | 'missing'>;
  /** Removes everything of the session, if it is still at that version. */
  delete(session: SessionKey, version: number): Promise<boolean>;

  session(id: string): Promise<StoredSession | undefined>;
  /** The oldest messages, in the order of their arrival: at least one, and no more once `PAGE_BYTES` are reached. */
  inbox(sessionId: string): Promise<Mail[]>;
  blob(sessionId: string, key: string): Promise<Uint8Array | undefined>;
  /**
   * The chunks that hold entries after that id, oldest first: up to `limit`, and no more once `PAGE_BYTES`
   * are reached. `isEnd` says that no chunk followed them. After a commit with `sync` has failed, this is how
   * its writer learns whether it landed, so it throws for as long as what it read could still be lost.
   */
  journal(sessionId: string, after: number, limit: number): Promise<{ chunks: string[]; isEnd: boolean }>;
  run(id: string): Promise<StoredRun | undefined>;
  /** Leaves out those at version 0. */
  sessions(query: PageQuery & { agent?: string }): Promise<Positioned<StoredSession>[]>;
  runs(query: RunQuery): Promise<Positioned<StoredRun>[]>;
  requests(query: PageQuery): Promise<Positioned<string>[]>;
  requestCount(tenant: string | undefined): Promise<number>;
  /** Positions rise in the order of the commits, so an event never appears behind one that was already read. */
  feed(query: PageQuery): Promise<Positioned<string>[]>;
  /** No event so far has a higher position. It goes back only if the store has lost commits. */
  feedEnd(): Promise<number>;

  /**
   * The sessions that need a worker, in the order in which they should get one. Those whose lease ran out come
   * first. Those that nobody holds, and that have mail or a deadline behind them, wait in their tenant's queue.
   * The queues take turns, and one goes to the back whenever a session leaves it.
   */
  due(agent: string, now: number, limit: number, skipped?: ReadonlySet<string>): Promise<Due>;
  idle(agent: string, before: number, limit: number): Promise<string[]>;

  /** A document that belongs to no session, such as an agent's guardrails under its name. Empty until it is set. */
  settings(key: string): Promise<string>;
  setSettings(key: string, expected: string, next: string): Promise<boolean>;
  spent(owner: Omit<SessionKey, 'id'>, day: string): Promise<Counters>;
  /** The tenants that have drawn on an agent's budget that day, those with the most actions first. */
  spenders(agent: string, day: string, limit: number): Promise<string[]>;

  /** Keeps a worker's document for that long, by the store's clock, in place of its last. 0 ms removes it. */
  announce(worker: string, document: string, ms: number): Promise<void>;
  announcements(): Promise<string[]>;

  /** Resolves only if a commit with `sync` could be made at present. It leaves nothing behind. */
  probe(): Promise<void>;
  close(): Promise<void>;
}

export function isOutage(error: unknown): boolean {
  return error instanceof DetentError && error.code === 'store_unavailable';
}
