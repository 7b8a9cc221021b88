import type { Counters } from '../../../guardrails/budget.ts';
import type { Logger } from '../../../harness/agent/logger.ts';
import { unpack } from '../packing.ts';
import { takePage, takeTurns } from '../pages.ts';
import type {
  Commit,
  Connection,
  Due,
  Mail,
  PageQuery,
  Positioned,
  RunQuery,
  SessionKey,
  StoredRun,
  StoredSession,
} from '../store.ts';
import { budgetKey, commitArguments, spendersKey, stepArguments } from './arguments.ts';
import { Indexes, scoped } from './indexes.ts';
import type { Namespace } from './namespace.ts';
import { RedisNotifier } from './notifier.ts';
import { Replication } from './replication.ts';
import type { ScriptArgument, ScriptName } from './scripts.ts';

const MAX_IN_DOUBT = 10_000;

type Hash = Record<string, string>;
type Loaded = [
  agent: string,
  tenant: string | null,
  version: string,
  profile: string,
  snapshot: string,
  holder: string | null,
  hasMail: string | null,
  held: string | null,
];

/** `scripts.ts` lists the keys. */
export class RedisConnection implements Connection {
  readonly kind = 'redis';
  readonly notifier: RedisNotifier;
  readonly #namespace: Namespace;
  readonly #prefix: string;
  readonly #indexes: Indexes;
  readonly #replication: Replication | undefined;
  /** Sessions whose last commit with `sync` may be on the primary alone, oldest first. */
  readonly #inDoubt = new Set<string>();

  constructor(namespace: Namespace, replicas: number, logger: Logger) {
    this.notifier = new RedisNotifier(namespace, logger);
    this.#namespace = namespace;
    this.#prefix = namespace.prefix;
    this.#indexes = new Indexes(namespace);
    if (replicas > 0) this.#replication = new Replication(namespace, replicas);
  }

  async commit(commit: Commit): Promise<'committed' | 'stale'> {
    if ((commit.sync || commit.hasCaller) && this.#replication) return this.#commitReplicated(commit);
    const step = stepArguments(commit);
    if (step && (await this.#namespace.run('detentStep', ...step)) === 1) return 'committed';
    return this.#namespace.run('detentCommit', ...commitArguments(commit));
  }

  async renew({ id, agent }: SessionKey, worker: string, ms: number): ReturnType<Connection['renew']> {
    const reply = await this.#namespace.run('detentRenew', id, agent, worker, ms);
    if (!Array.isArray(reply)) return undefined;
    return { version: Number(reply[0]), hasMail: Boolean(reply[1]) };
  }

  async post(sessionId: string, { id, body }: Mail, capacity: number): ReturnType<Connection['post']> {
    const result = await this.#runDurably('detentPost', sessionId, id, body, capacity);
    return String(result) as 'posted' | 'full' | 'missing';
  }

  async delete({ id }: SessionKey, version: number): Promise<boolean> {
    return (await this.#namespace.run('detentErase', id, version)) === 1;
  }

  async session(id: string): Promise<StoredSession | undefined> {
    const fields = await this.#namespace.run<Loaded | null>('detentLoad', id);
    if (!fields) return undefined;
    const [agent, tenant, version, profile, snapshot, holder, hasMail, held] = fields;
    const lease = holder ? { worker: holder, expired: !held } : undefined;
    return {
      id,
      agent,
      tenant: tenant ?? undefined,
      version: Number(version),
      profile,
      snapshot,
      lease,
      hasMail: Boolean(hasMail),
    };
  }

  async inbox(sessionId: string): Promise<Mail[]> {
    const page = await this.#namespace.run<[string, string][]>('detentInbox', sessionId);
    return page.map(([id, body]) => ({ id, body }));
  }

  async blob(sessionId: string, key: string): Promise<Uint8Array | undefined> {
    const reading = this.#namespace.client.hgetBuffer(`${this.#prefix}session:${sessionId}`, `blob:${key}`);
    return (await this.#namespace.reply(reading)) ?? undefined;
  }

  async journal(sessionId: string, after: number, limit: number): ReturnType<Connection['journal']> {
    const reply = await (this.#inDoubt.has(sessionId)
      ? this.#runDurably('detentJournal', sessionId, after, limit)
      : this.#namespace.run('detentJournalBuffer', sessionId, after, limit));
    const [stored, isEnd] = reply as [Buffer[], 0 | 1];
    const texts = stored.values().map((chunk) => unpack(chunk, sessionId));
    const chunks = takePage(texts, (text) => text);
    return { chunks, isEnd: isEnd === 1 && chunks.length === stored.length };
  }

  async run(id: string): Promise<StoredRun | undefined> {
    return toRun(await this.#hash(`run:${id}`));
  }

  async sessions(query: PageQuery & { agent?: string }): Promise<Positioned<StoredSession>[]> {
    const index = await this.#indexes.ofSessions(query);
    return this.#indexes.page(index, 'newest', query, async (id) => {
      const session = await this.session(id);
      if (!session || session.version === 0) return undefined;
      return matches([query.agent, query.tenant], [session.agent, session.tenant]) ? session : undefined;
    });
  }

  async runs(query: RunQuery): Promise<Positioned<StoredRun>[]> {
    const { agent, tenant, status, sessionId, tag } = query;
    const fields = ['agent', 'tenant', 'status', 'session', `tag:${tag}`];
    const wanted = [agent, tenant, status, sessionId, tag === undefined ? undefined : '1'];
    return this.#indexes.page(await this.#indexes.ofRuns(query), 'newest', query, async (id) => {
      const found = await this.#namespace.reply(
        this.#namespace.client.hmget(`${this.#prefix}run:${id}`, ...fields),
      );
      return matches(wanted, found) ? this.run(id) : undefined;
    });
  }

  requests(page: PageQuery): Promise<Positioned<string>[]> {
    return this.#indexes.page(scoped('requests', page.tenant), 'oldest', page, async (member) => {
      const [id, runId] = splitAtSpace(member);
      const request = await this.#namespace.reply(
        this.#namespace.client.hget(`${this.#prefix}run:${runId}`, `request:${id}`),
      );
      return request ? splitAtSpace(request)[1] : undefined;
    });
  }

  requestCount(tenant: string | undefined): Promise<number> {
    return this.#namespace.reply(this.#namespace.client.zcard(this.#prefix + scoped('requests', tenant)));
  }

  async feed({ tenant, cursor = 0, limit }: PageQuery): Promise<Positioned<string>[]> {
    const key = this.#prefix + scoped('feed', tenant);
    const entries = await this.#namespace.reply(
      this.#namespace.client.xrange(key, `${cursor + 1}-0`, '+', 'COUNT', limit),
    );
    return entries.map(([id, [, item = '']]) => ({ position: Number.parseInt(id), item }));
  }

  async feedEnd(): Promise<number> {
    return Number(await this.#namespace.reply(this.#namespace.client.get(`${this.#prefix}position`)));
  }

  async due(
    agent: string,
    now: number,
    limit: number,
    skipped: ReadonlySet<string> = new Set(),
  ): Promise<Due> {
    const found = await this.#namespace.run('detentDue', agent, now, limit + skipped.size);
    const [expired, queues, nextAt] = found as [string[], string[][], string | null];
    return { ids: takeTurns(expired, queues, limit, skipped), nextAt: nextAt ? Number(nextAt) : undefined };
  }

  idle(agent: string, before: number, limit: number): Promise<string[]> {
    return this.#namespace.run('detentIdle', agent, before, limit);
  }

  async settings(key: string): Promise<string> {
    return (await this.#namespace.reply(this.#namespace.client.hget(`${this.#prefix}settings`, key))) ?? '';
  }

  async setSettings(key: string, expected: string, next: string): Promise<boolean> {
    return (await this.#runDurably('detentSetSettings', key, expected, next)) === 1;
  }

  async spent(owner: Omit<SessionKey, 'id'>, day: string): Promise<Counters> {
    const counters = Object.entries(await this.#hash(budgetKey(owner, day)));
    return Object.fromEntries(counters.map(([name, used]) => [name, Number(used)]));
  }

  spenders(agent: string, day: string, limit: number): Promise<string[]> {
    const key = this.#prefix + spendersKey(agent, day);
    return this.#namespace.reply(this.#namespace.client.zrange(key, '0', String(limit - 1)));
  }

  async announce(worker: string, document: string, ms: number): Promise<void> {
    await this.#namespace.run('detentAnnounce', worker, document, ms);
  }

  announcements(): Promise<string[]> {
    return this.#namespace.run('detentAnnouncements');
  }

  async probe(): Promise<void> {
    await this.#runDurably('detentProbe');
  }

  async close(): Promise<void> {
    await this.notifier.close();
    this.#replication?.close();
    this.#namespace.client.disconnect();
  }

  #hash(key: string): Promise<Hash> {
    return this.#namespace.reply(this.#namespace.client.hgetall(this.#prefix + key));
  }

  /** For a write that must outlive a failover. Its reply may be bytes. */
  #runDurably(script: ScriptName, ...args: ScriptArgument[]): Promise<unknown> {
    return (this.#replication ?? this.#namespace).run(script, ...args);
  }

  async #commitReplicated(commit: Commit): Promise<'committed' | 'stale'> {
    const { id } = commit.session;
    let isCommitted = false;
    try {
      isCommitted =
        String(await this.#runDurably('detentCommit', ...commitArguments(commit))) === 'committed';
      return isCommitted ? 'committed' : 'stale';
    } finally {
      this.#inDoubt.delete(id);
      if (!isCommitted) this.#inDoubt.add(id);
      const [oldest = id] = this.#inDoubt;
      if (this.#inDoubt.size > MAX_IN_DOUBT) this.#inDoubt.delete(oldest);
    }
  }
}

/** A filter that is not given matches anything. */
function matches(filters: (string | undefined)[], values: unknown[]): boolean {
  return filters.every((filter, at) => filter === undefined || filter === values[at]);
}

function splitAtSpace(text: string): [string, string] {
  const at = text.indexOf(' ');
  return [text.slice(0, at), text.slice(at + 1)];
}

function toRun(hash: Hash): StoredRun | undefined {
  if (hash.row === undefined) return undefined;
  const lines: [string, string][] = [];
  const requests: [string, string][] = [];
  for (const [field, value] of Object.entries(hash)) {
    if (field.startsWith('line:')) lines.push([field.slice('line:'.length), value]);
    else if (field.startsWith('request:')) requests.push(splitAtSpace(value));
  }
  return { row: hash.row, lines: inOrder(lines), requests: inOrder(requests) };
}

function inOrder(items: [position: string, item: string][]): string[] {
  return items.sort(([a], [b]) => Number(a) - Number(b)).map(([, item]) => item);
}
