import { join } from 'node:path';
import type { Run } from 'detent';
import { describe, expect, onTestFinished, test } from 'vitest';
import { linesOf, startServer, withModel } from '../cli/command.ts';
import type { EndpointRequest, Reply } from '../support/endpoint.ts';
import { findCorpus } from '../support/programs.ts';
import { redisServer, startRedis } from '../support/redis.ts';
import { type Conversation, readRecordings } from './recordings.ts';

type Server = Awaited<ReturnType<typeof startServer>>;

const folder = findCorpus('trajectories');
/** A recording ends on the user's farewell or on a tool's result, with no reply to it. */
const CLOSING = 'The recording ends here.';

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
    await api(`/runs/${id}/requests/${requests[0]!.id}`, { type: 'approve' });
    this.approvals++;
    return api(`/runs/${id}?wait=true`);
  }
}

/** All conversations advance side by side. Each approval is given to a later process than the one that asked. */
async function replay(store: 'sqlite' | 'redis', shadow: boolean) {
  const { conversations, writeTools } = readRecordings(folder!);
  const place = await withModel((request) => recordedReply(conversations, request));
  Object.assign(place.env, { RECORDINGS: folder, SHADOW: String(shadow) });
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
  do {
    const server = await start();
    await Promise.all(customers.map((customer) => customer.advance(server)));
    await server.kill('SIGKILL');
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
  return { conversations, writeTools, ledgerOf, outcomes: receipts.map(({ outcome }) => outcome) };
}

describe.each(['sqlite', 'redis'] as const)(
  'the recorded conversations, through detent serve on %s',
  (store) => {
    const options = { skip: !folder || (store === 'redis' && !redisServer), timeout: 300_000 };

    test('every call runs once and in order, with kill -9 at every approval', options, async () => {
      const { conversations, ledgerOf, outcomes } = await replay(store, false);
      for (const conversation of conversations)
        expect(ledgerOf(conversation), conversation.id).toEqual(conversation.calls);
      expect([conversations.length, conversations.flatMap(ledgerOf).length]).toEqual([50, 363]);
      expect(outcomes).toEqual(Array(86).fill('succeeded'));
    });

    test('in shadow mode the reads run, and no write does', options, async () => {
      const { conversations, writeTools, ledgerOf, outcomes } = await replay(store, true);
      for (const conversation of conversations) {
        const reads = conversation.calls.filter(({ tool }) => !writeTools.includes(tool));
        expect(ledgerOf(conversation), conversation.id).toEqual(reads);
      }
      expect(outcomes).toEqual(Array(86).fill('simulated'));
    });
  },
);
