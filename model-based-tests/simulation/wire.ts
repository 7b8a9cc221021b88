import { DetentError, type Store } from 'detent';
import type { Listener } from '../../actors/stores/notifier.ts';
import type { Commit, Connection } from '../../actors/stores/store.ts';
import { LEASE_MS, type Process } from './world.ts';

const outage = () => new DetentError('store_unavailable', 'The simulated network lost it.');

/** One process's way to the shared store, over a network that delays, reorders, loses and doubles. */
export function wire(process: Process): Store {
  const { world, name } = process;
  const { clock, dice, store } = world;
  const latencyMs = () => dice.between(1, 8);

  /** Once sent, a request arrives whatever becomes of its sender. */
  async function roundTrip<Result>(what: string, request: () => Promise<Result>) {
    await clock.sleep(latencyMs());
    const isLost = process.isCutOff || world.strikes('lost request', `${name} ${what}`);
    const reply = isLost ? Promise.reject(outage()) : request();
    await reply.catch(() => {});
    const isSlow = world.strikes('slow reply', `${name} ${what}`);
    await process.sleep(isSlow ? dice.between(100, LEASE_MS * 2) : latencyMs());
    return reply;
  }

  function remote<Args extends unknown[], Result>(method: (...args: Args) => Promise<Result>) {
    return (...args: Args) => roundTrip(method.name, () => method.apply(store, args));
  }

  async function land(commit: Commit) {
    const result = await store.commit(commit);
    const steps = commit.chunk.match(/(?<="steps":\[)[^\]]*/g) ?? [];
    const events = steps.flatMap((list) => list.match(/(?<=^"|,")\w+/g) ?? []).join(' ');
    world.tell(`${name} ${result} ${commit.session.id} v${commit.version}: ${events}`);
    return result;
  }

  async function deliverCommit(commit: Commit) {
    const where = `${name} ${commit.session.id} v${commit.version}`;
    process.workerId ??= commit.lease?.worker;
    process.temptFate('while it commits');
    if (world.strikes('late commit', where)) {
      clock.after(dice.pick([5, 20, 60, 200, LEASE_MS * 2]), () => void land(commit));
      throw outage();
    }
    const result = await land(commit);
    if (world.strikes('lost commit reply', where)) throw outage();
    return world.strikes('doubled commit', where) ? land(commit) : result;
  }

  /** The second copy of a message may arrive long after the first was taken. */
  async function deliverPost(...args: Parameters<Connection['post']>) {
    const [sessionId, { id }] = args;
    const where = `${name} ${sessionId}`;
    const later = (post: () => Promise<unknown>) =>
      clock.after(dice.pick([5, 60, 400, LEASE_MS * 2]), () => void post());
    async function postAgain() {
      const isTaken = (await store.inbox(sessionId)).every((waiting) => waiting.id !== id);
      if (isTaken) world.seen.add('posted again after it was taken');
      await store.post(...args);
    }
    if (world.strikes('late post', where)) {
      later(() => store.post(...args));
      throw outage();
    }
    const result = await store.post(...args);
    if (world.strikes('doubled post', where)) later(postAgain);
    if (world.strikes('lost post reply', where)) throw outage();
    return result;
  }

  function copiesOf(hint: 'signal' | 'wake-up', about: string) {
    if (world.strikes(`dropped ${hint}`, about)) return [];
    return world.strikes(`doubled ${hint}`, about) ? [latencyMs(), dice.between(1, 1000)] : [latencyMs()];
  }

  function subscribe(topic: string, listener: Listener) {
    return store.notifier.subscribe(topic, (message) => {
      for (const ms of copiesOf('signal', `${name} ${topic}`)) process.after(ms, () => listener(message));
    });
  }

  /** As BullMQ does, it gives the job to one worker. */
  function deliverWakeUp(sessionId: string) {
    const workers = world.processes.filter(({ isAlive, wake }) => isAlive && wake);
    if (workers.length === 0) return;
    const worker = dice.pick(workers);
    worker.after(0, () => void worker.wake?.(sessionId));
  }

  const connection: Connection = {
    kind: store.kind,
    commit: (commit) => roundTrip('commit', () => deliverCommit(commit)),
    post: (...args) => roundTrip('post', () => deliverPost(...args)),
    renew: (session, worker, ms) =>
      roundTrip('renew', () => {
        process.temptFate('while it renews');
        return store.renew(session, worker, ms);
      }),
    /* oxlint-disable typescript/unbound-method -- `remote` binds them. */
    delete: remote(store.delete),
    session: remote(store.session),
    probe: remote(store.probe),
    inbox: remote(store.inbox),
    blob: remote(store.blob),
    journal: remote(store.journal),
    run: remote(store.run),
    sessions: remote(store.sessions),
    runs: remote(store.runs),
    requests: remote(store.requests),
    requestCount: remote(store.requestCount),
    feed: remote(store.feed),
    feedEnd: remote(store.feedEnd),
    due: remote(store.due),
    idle: remote(store.idle),
    settings: remote(store.settings),
    setSettings: remote(store.setSettings),
    spent: remote(store.spent),
    announce: remote(store.announce),
    announcements: remote(store.announcements),
    spenders: remote(store.spenders),
    /* oxlint-enable typescript/unbound-method */
    notifier: {
      publish: (topic, message) => store.notifier.publish(topic, message),
      subscribe,
      remind({ id }, delayMs) {
        for (const ms of copiesOf('wake-up', id))
          clock.after(Math.max(0, delayMs) + ms, () => deliverWakeUp(id));
      },
      onReminder: (_agents, wake) => (process.wake = wake),
    },
    close: async () => {},
  };
  return { kind: store.kind, connect: async () => connection };
}
