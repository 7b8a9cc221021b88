// The one contract of both stores. They keep documents as opaque text, and know only what they index.
import type { Counters } from '../../guardrails/budget.ts';
import type { Logger } from '../../harness/agent/logger.ts';
import type { RunStatus } from '../api/shapes.ts';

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
}

export interface SessionKey {
  id: string;
  agent: string;
  tenant?: string;
}

export interface StoredSession extends SessionKey {
  /** The id of the journal's last entry. Every commit raises it, so it is also the fencing token. */
  version: number;
  profile: string;
  snapshot: string;
  /** Whether it has run out goes by the store's clock. */
  lease?: { worker: string; expired: boolean };
}

export interface StoredRun {
  row: string;
  lines: string[];
  requests: string[];
}

/** A reservation, or with negative amounts a release. No counter may be raised past its cap. */
export interface Spending {
  day: string;
  amounts: Counters;
  caps?: Counters;
}

/** All of it is stored, or none. */
export interface Commit {
  session: SessionKey;
  /** 0 creates the session. */
  expectedVersion: number;
  /**
   * The snapshot of that version. A session that is deleted and opened again counts its versions anew, and
   * this tells the two apart. It is not checked for the lease's holder, since the lease goes with the session.
   */
  expectedSnapshot?: string;
  version: number;
  snapshot: string;
  profile?: string;
  /** The new journal entries, of which the last has the id `version`. */
  chunk: string;
  /** Given by a commit that acts as the holder: refused while another worker holds the lease. 0 ms releases. */
  lease?: { worker: string; ms: number };
  /** When a worker must look at the session, once nobody holds it. */
  dueAt?: number;
  /** Since when it has had no unfinished run. Ignored while a worker holds it. */
  idleSince?: number;
  /** The id of a new run must be free. */
  runs: { id: string; status: RunStatus; isNew: boolean; row: string }[];
  lines: { runId: string; position: number; line: string }[];
  opened: { id: string; runId: string; request: string }[];
  closed: { id: string; runId: string }[];
  feed: string[];
  /** The agent's settings as Policy read them. The commit is stale if they have changed. */
  settings?: string;
  spendings: Spending[];
  /** Topics to tell, with the session's id as the message. */
  signals: string[];
  /** It holds an intent to write, so it must outlive a power cut. */
  sync: boolean;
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
}

export interface Positioned<Item> {
  position: number;
  item: Item;
}

/** Without a message it means: something may have changed, so look. */
export type Listener = (message?: string) => void;

/** Every method throws `store_unavailable` when the store cannot be reached. */
export interface Connection {
  readonly kind: 'sqlite' | 'redis';

  commit(commit: Commit): Promise<'committed' | 'stale'>;
  /** Extends the lease and gives the session's version, unless the lease has gone to another worker. */
  renew(session: SessionKey, worker: string, ms: number): Promise<number | undefined>;
  /** Removes everything of the session, if it is still at that version. */
  delete(session: SessionKey, version: number): Promise<boolean>;

  session(id: string): Promise<StoredSession | undefined>;
  /** The chunks that hold entries after that id, oldest first. */
  journal(sessionId: string, after: number, limit: number): Promise<string[]>;
  run(id: string): Promise<StoredRun | undefined>;
  sessions(query: PageQuery & { agent?: string }): Promise<Positioned<StoredSession>[]>;
  runs(query: RunQuery): Promise<Positioned<StoredRun>[]>;
  requests(query: PageQuery): Promise<Positioned<string>[]>;
  feed(query: PageQuery): Promise<Positioned<string>[]>;
  /** The position of the feed's newest event. */
  feedEnd(): Promise<number>;

  /** Sessions whose lease ran out or whose time has come, and when the next one's will. */
  due(agent: string, now: number, limit: number): Promise<{ ids: string[]; nextAt?: number }>;
  idle(agent: string, before: number, limit: number): Promise<string[]>;

  /** The agent's run-time settings. Empty until they are set. */
  settings(agent: string): Promise<string>;
  setSettings(agent: string, expected: string, next: string): Promise<boolean>;
  spent(owner: Omit<SessionKey, 'id'>, day: string): Promise<Counters>;

  // Signals and reminders are hints. They may be lost or doubled, and `due` is the authority.
  publish(topic: string, message: string): void;
  /** Resolves once the listener will hear what is published, with what stops it. */
  subscribe(topic: string, listener: Listener): Promise<() => void>;
  remind(session: SessionKey, delayMs: number): void;
  onReminder(agents: string[], wake: (sessionId?: string) => Promise<void>): void;

  close(): Promise<void>;
}
