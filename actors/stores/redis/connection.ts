import type { Counters } from '../../../guardrails/budget.ts';
import type { Logger } from '../../../harness/agent/logger.ts';
import { pack, unpack } from '../packing.ts';
import { mergeDue, takePage } from '../pages.ts';
import type {
  Commit,
  Connection,
  Mail,
  PageQuery,
  Positioned,
  RunQuery,
  SessionKey,
  StoredRun,
  StoredSession,
} from '../store.ts';
import { type ScriptedClient, unavailable } from './client.ts';
import { RedisNotifier } from './notifier.ts';
import { stepArguments } from './arguments.ts';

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
  readonly #client: ScriptedClient;
  readonly #prefix: string;

  constructor(redis: ScriptedClient, prefix: string, logger: Logger) {
    this.#client = redis;
    this.#prefix = prefix;
    this.notifier = new RedisNotifier(redis, prefix, logger);
  }

  async commit(commit: Commit): Promise<'committed' | 'stale'> {
    const step = stepArguments(commit);
    if (step && (await this.#ask(this.#client.detentStep(this.#prefix, ...step))) === 1) return 'committed';

    const { snapshot, chunk, expectedSnapshot = '', ...rest } = commit;
    const spendings = rest.spendings.map((spending) => ({
      ...spending,
      key: budgetKey({ ...rest.session, agent: spending.agent ?? rest.session.agent }, spending.day),
    }));
    const signals = rest.signals.map((topic) => this.#prefix + topic);
    const orders = JSON.stringify({ ...rest, spendings, signals, blobs: rest.blobs.map(({ key }) => key) });
    const blobs = rest.blobs.map(({ bytes }) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
    const result = await this.#ask(
      this.#client.detentCommit(this.#prefix, orders, snapshot, pack(chunk), expectedSnapshot, ...blobs),
    );
    return result === 'committed' ? result : 'stale';
  }

  async renew({ id, agent }: SessionKey, worker: string, ms: number): ReturnType<Connection['renew']> {
    const reply = await this.#ask(this.#client.detentRenew(this.#prefix, id, agent, worker, ms));
    if (!Array.isArray(reply)) return undefined;
    return { version: Number(reply[0]), hasMail: Boolean(reply[1]) };
  }

  async post(sessionId: string, { id, body }: Mail, capacity: number): ReturnType<Connection['post']> {
    const result = await this.#ask(this.#client.detentPost(this.#prefix, sessionId, id, body, capacity));
    return result as 'posted' | 'full' | 'missing';
  }

  async delete({ id }: SessionKey, version: number): Promise<boolean> {
    return (await this.#ask(this.#client.detentErase(this.#prefix, id, version))) === 1;
  }

  async session(id: string): Promise<StoredSession | undefined> {
    const fields = (await this.#ask(this.#client.detentLoad(this.#prefix, id))) as Loaded | null;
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
    const page = (await this.#ask(this.#client.detentInbox(this.#prefix, sessionId))) as [string, string][];
    return page.map(([id, body]) => ({ id, body }));
  }

  async blob(sessionId: string, key: string): Promise<Uint8Array | undefined> {
    return (
      (await this.#ask(this.#client.hgetBuffer(`${this.#prefix}session:${sessionId}`, `blob:${key}`))) ??
      undefined
    );
  }

  async journal(sessionId: string, after: number, limit: number): ReturnType<Connection['journal']> {
    const reply = await this.#ask(this.#client.detentJournalBuffer(this.#prefix, sessionId, after, limit));
    const [stored, isEnd] = reply as [Buffer[], 0 | 1];
    const texts = stored.values().map((chunk) => unpack(chunk, sessionId));
    const chunks = takePage(texts, (text) => text);
    return { chunks, isEnd: isEnd === 1 && chunks.length === stored.length };
  }

  async run(id: string): Promise<StoredRun | undefined> {
    return toRun(await this.#hash(`run:${id}`));
  }

  sessions({ agent, ...page }: PageQuery & { agent?: string }): Promise<Positioned<StoredSession>[]> {
    return this.#page(scoped('sessions', page.tenant), 'newest', page, async (id) => {
      const session = await this.session(id);
      return agent === undefined || session?.agent === agent ? session : undefined;
    });
  }

  runs(query: RunQuery): Promise<Positioned<StoredRun>[]> {
    const wanted = [
      query.agent,
      query.tenant,
      query.status,
      query.sessionId,
      query.tag === undefined ? undefined : '1',
    ];
    return this.#page(narrowestIndex(query), 'newest', query, async (id) => {
      const found = await this.#ask(
        this.#client.hmget(
          `${this.#prefix}run:${id}`,
          'agent',
          'tenant',
          'status',
          'session',
          `tag:${query.tag}`,
        ),
      );
      const isWanted = wanted.every((value, at) => value === undefined || value === found[at]);
      return isWanted ? this.run(id) : undefined;
    });
  }

  requests(page: PageQuery): Promise<Positioned<string>[]> {
    return this.#page(scoped('requests', page.tenant), 'oldest', page, async (member) => {
      const [id, runId] = splitAtSpace(member);
      const request = await this.#ask(this.#client.hget(`${this.#prefix}run:${runId}`, `request:${id}`));
      return request ? splitAtSpace(request)[1] : undefined;
    });
  }

  async feed({ tenant, cursor = 0, limit }: PageQuery): Promise<Positioned<string>[]> {
    const key = this.#prefix + scoped('feed', tenant);
    const entries = await this.#ask(this.#client.xrange(key, `${cursor + 1}-0`, '+', 'COUNT', limit));
    return entries.map(([id, [, item = '']]) => ({ position: Number.parseInt(id), item }));
  }

  async feedEnd(): Promise<number> {
    return Number(await this.#ask(this.#client.get(`${this.#prefix}position`)));
  }

  async due(agent: string, now: number, limit: number): Promise<{ ids: string[]; nextAt?: number }> {
    const found = await this.#ask(this.#client.detentDue(this.#prefix, agent, now, limit));
    const [expired, overdue, withMail, nextAt] = found as [string[], string[], string[], string | null];
    return { ids: mergeDue(expired, overdue, withMail, limit), nextAt: nextAt ? Number(nextAt) : undefined };
  }

  async idle(agent: string, before: number, limit: number): Promise<string[]> {
    return (await this.#ask(this.#client.detentIdle(this.#prefix, agent, before, limit))) as string[];
  }

  async settings(key: string): Promise<string> {
    return (await this.#ask(this.#client.hget(`${this.#prefix}settings`, key))) ?? '';
  }

  async setSettings(key: string, expected: string, next: string): Promise<boolean> {
    return (await this.#ask(this.#client.detentSetSettings(this.#prefix, key, expected, next))) === 1;
  }

  async spent(owner: Omit<SessionKey, 'id'>, day: string): Promise<Counters> {
    const counters = Object.entries(await this.#hash(budgetKey(owner, day)));
    return Object.fromEntries(counters.map(([name, used]) => [name, Number(used)]));
  }

  async close(): Promise<void> {
    await this.notifier.close();
    this.#client.disconnect();
  }

  #ask<Result>(command: Promise<Result>): Promise<Result> {
    return command.catch((error: unknown) => {
      throw unavailable(this.#client, error);
    });
  }

  #hash(key: string): Promise<Hash> {
    return this.#ask(this.#client.hgetall(this.#prefix + key));
  }

  /** Walks an index until the page is full. `read` gives nothing for what the filter leaves out. */
  async #page<Item>(
    index: string,
    first: 'oldest' | 'newest',
    { cursor, limit }: PageQuery,
    read: (member: string) => Promise<Item | undefined>,
  ): Promise<Positioned<Item>[]> {
    const key = this.#prefix + index;
    const page: Positioned<Item>[] = [];
    for (let count = limit; page.length < limit; count = Math.min(count * 2, 1000)) {
      const range = ['WITHSCORES', 'LIMIT', 0, count] as const;
      const flat = await this.#ask(
        first === 'oldest'
          ? this.#client.zrangebyscore(key, `(${cursor ?? 0}`, '+inf', ...range)
          : this.#client.zrevrangebyscore(key, `(${cursor ?? '+inf'}`, '-inf', ...range),
      );
      const items = await Promise.all(flat.filter((_, at) => at % 2 === 0).map(read));
      for (const [at, item] of items.entries()) {
        cursor = Number(flat[at * 2 + 1]);
        if (item !== undefined) page.push({ position: cursor, item });
      }
      if (items.length < count) break;
    }
    return page.slice(0, limit);
  }
}

function scoped(index: string, tenant: string | undefined): string {
  return tenant === undefined ? index : `${index}:tenant:${tenant}`;
}

function narrowestIndex({ sessionId, tag, status, tenant, agent }: RunQuery): string {
  if (sessionId !== undefined) return `runs:session:${sessionId}`;
  if (tag !== undefined) return `runs:tag:${tag}`;
  if (status !== undefined) return scoped(`runs:status:${status}`, tenant);
  return tenant === undefined && agent !== undefined ? `runs:agent:${agent}` : scoped('runs', tenant);
}

function budgetKey({ agent, tenant }: Omit<SessionKey, 'id'>, day: string): string {
  return `budget:${JSON.stringify([agent, tenant ?? null, day])}`;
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
