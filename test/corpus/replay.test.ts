import { join } from 'node:path';
import type { Run } from 'detent';
import { describe, expect, onTestFinished, test } from 'vitest';
import { linesOf, root, startServer, withModel } from '../cli/command.ts';
import type { EndpointRequest, Reply } from '../support/endpoint.ts';
import { findCorpus } from '../support/programs.ts';
import { redisServer, startRedis } from '../support/redis.ts';
import { type Conversation, readRecordings } from './recordings.ts';

type Server = Awaited<ReturnType<typeof startServer>>;

const folder = findCorpus('trajectories');
/** A recording ends on the user's farewell or on a tool's result, with no reply to it. */
const CLOSING = 'The recording ends here.';
const NODE_COMPILE_CACHE = join(root, '.cache/compiled');
/** Starting `detent serve` takes most of the time, so several run at once, each with a store of its own. */
const SERVICES = 4;

function recordedReply(conversations: Conversation[], { messages, turn }: EndpointRequest): Reply {
  const opening = messages.find(({ role }) => role === 'user')!.content;
  const reply = conversations.find(({ inputs }) => inputs[0] === opening)!.replies[turn];
  if (!reply) return CLOSING;
  const calls = reply.tool_calls?.map(({ id, function: call }) => ({
    id,
    tool: call.name,
    input: call.arguments,
  }));
  return { text: reply.content ?? '', calls };
}

/** One conversation's user, who also approves. */
class Customer {
  readonly finished: Run[] = [];
  approvals = 0;
  waiting?: Run;

  constructor(readonly conversation: Conversation) {}

  /** Gives the approval that waited, if any, and talks on until the next one or the end. */
  async advance({ api }: Server) {
    const { id: sessionId, inputs } = this.conversation;
    while (this.finished.length < inputs.length) {
      const run: Run = this.waiting
        ? await this.approve(api, this.waiting)
        : await api('/runs?wait=true', { agent: 'airline', sessionId, input: inputs[this.finished.length] });
      this.waiting = run.status === 'waiting' ? run : undefined;
      if (this.waiting) return;
      this.finished.push(run);
    }
  }

  private async approve(api: Server['api'], { id, requests }: Run) {
    expect(requests).toMatchObject([{ type: 'approval', tier: 'high' }]);
    expect(await api(`/runs/${id}`)).toMatchObject({ status: 'waiting', requests });
    await api(`/runs/${id}/requests/${requests[0]!.id}`, { type: 'approve' });
    this.approvals++;
    return api(`/runs/${id}?wait=true`);
  }
}

/** One conversation after another, up to the first approval. So each approval gets a kill of its own. */
async function inTurn(customers: Customer[], server: Server) {
  for (const customer of customers) {
    await customer.advance(server);
    if (customer.waiting) return;
  }
}

/** All conversations at once, each up to its next approval. So one kill serves many. */
async function sideBySide(customers: Customer[], server: Server) {
  await Promise.all(customers.map((customer) => customer.advance(server)));
}

/** Each approval is given to a later process than the one that asked for it, which is killed with SIGKILL. */
async function replay(store: 'sqlite' | 'redis', conversations: Conversation[], shadow: boolean) {
  const { writeTools } = readRecordings(folder!);
  const advance = shadow ? sideBySide : inTurn;
  const place = await withModel((request) => recordedReply(conversations, request));
  Object.assign(place.env, { RECORDINGS: folder, SHADOW: String(shadow), NODE_COMPILE_CACHE });
  if (store === 'redis') {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    place.env.DETENT_STORE = redis.url;
  }
  const start = () => startServer(place, '--config', join(import.meta.dirname, 'airline.config.ts'));
  const ledgerOf = ({ id }: Conversation) =>
    linesOf(join(place.cwd, `${id}.ledger`)).map((line) => JSON.parse(line));
  const writesBy = ({ conversation }: Customer) =>
    ledgerOf(conversation).filter(({ tool }) => writeTools.includes(tool));
  const customers = conversations.map((conversation) => new Customer(conversation));
  // Node writes its compile cache only on a clean exit. With the cache, each later start is quicker.
  await (await start()).kill('SIGTERM');
  /** For each kill, how many approvals waited across it. */
  const kills: number[] = [];
  do {
    const server = await start();
    await advance(customers, server);
    await server.kill('SIGKILL');
    const count = customers.filter(({ waiting }) => waiting).length;
    if (count > 0) kills.push(count);
    for (const customer of customers)
      expect(writesBy(customer)).toHaveLength(shadow ? 0 : customer.approvals);
  } while (customers.some(({ waiting }) => waiting));

  for (const { conversation, finished } of customers) {
    const answers = conversation.replies.filter((reply) => !reply.tool_calls).map(({ content }) => content);
    expect(
      finished.map(({ output }) => output),
      conversation.id,
    ).toEqual([...answers, CLOSING]);
    expect(finished.filter(({ outputKind }) => outputKind !== 'answer')).toEqual([]);
  }
  const receipts = customers.flatMap(({ finished }) => finished).flatMap(({ receipt }) => receipt);
  const ledgers = conversations.map((conversation) => [conversation.id, ledgerOf(conversation)] as const);
  return { ledgers, kills, outcomes: receipts.map(({ outcome }) => outcome) };
}

describe.each(['sqlite', 'redis'] as const)(
  'the recorded conversations, through detent serve on %s',
  (store) => {
    const options = { skip: !folder || (store === 'redis' && !redisServer), timeout: 900_000 };

    test('every call runs once and in order, with a kill -9 for each approval', options, async () => {
      const { conversations } = readRecordings(folder!);
      const shares = Object.values(Object.groupBy(conversations, (_, index) => index % SERVICES));
      const results = await Promise.all(shares.map((share) => replay(store, share!, false)));

      const ledgers = new Map(results.flatMap((result) => result.ledgers));
      for (const { id, calls } of conversations) expect(ledgers.get(id), id).toEqual(calls);
      expect([ledgers.size, [...ledgers.values()].flat().length]).toEqual([50, 363]);
      expect(results.flatMap(({ outcomes }) => outcomes)).toEqual(Array(86).fill('succeeded'));
      expect(results.flatMap(({ kills }) => kills)).toEqual(Array(86).fill(1));
    });

    test('in shadow mode the reads run, and no write does', options, async () => {
      const { conversations, writeTools } = readRecordings(folder!);
      const { ledgers, outcomes } = await replay(store, conversations, true);
      expect(ledgers).toEqual(
        conversations.map(({ id, calls }) => [id, calls.filter(({ tool }) => !writeTools.includes(tool))]),
      );
      expect(outcomes).toEqual(Array(86).fill('simulated'));
    });
  },
);
