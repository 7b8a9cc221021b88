// During a rolling deploy, workers differ in their tools. Each announces its own, so that a call is left to one
// that has its tool, and is not superseded by whichever saw it first.
import { within } from '../../harness/tools/within.ts';
import { sleep } from '../environment.ts';
import type { Services, SessionState } from '../runs/services.ts';
import type { CallView } from '../runs/view.ts';
import { decode, encode, isNewer } from '../stores/format.ts';
import { toolOf } from './freeze.ts';
import { knowsAncestors } from './rules.ts';

interface Announcement {
  worker: string;
  at: number;
  /** Each definition's tools, as names and fingerprints. `null` while one of its plugins is loading, or has failed. */
  tools: Record<string, [name: string, fingerprint: string][] | null>;
}

const WITHDRAW_WAIT_MS = 500;

/** A plugin of the agent is loading or has failed, so tools may be missing that will come. */
function isUnsettled({ plugins }: Services, agent: string): boolean {
  const hasFailed = plugins.list().some(({ state, agents }) => state === 'FAILED' && agents.includes(agent));
  return hasFailed || plugins.loading(agent) !== undefined;
}

/** Stores the tools that this worker has at present. */
export function announce(services: Services): void {
  const { store, workerId, leaseMs, env, definitions, closing } = services;
  if (closing.aborted) return;
  const tools: Announcement['tools'] = {};
  for (const [agent, { registry }] of definitions) {
    tools[agent] = isUnsettled(services, agent)
      ? null
      : registry.list().map(({ name }) => [name, registry.get(name)?.fingerprint ?? '']);
  }
  const document = encode('worker', { worker: workerId, at: env.now(), tools } satisfies Announcement);
  // The sweep reports an outage.
  void store.announce(workerId, document, leaseMs).catch(() => {});
}

/** Keeps this worker on the roster until the runtime closes. It resolves once the worker is off it. */
export async function stayOnRoster(services: Services): Promise<void> {
  const { store, env, workerId, leaseMs, closing } = services;
  while (!closing.aborted) {
    announce(services);
    await sleep(env, leaseMs / 3, closing);
  }
  await within(WITHDRAW_WAIT_MS, () => store.announce(workerId, '', 0), undefined, env.after).catch(() => {});
}

/** What each other live worker of the agent has under the name of the call's tool. */
async function othersFor(
  { store, workerId }: Services,
  agent: string,
  { tool, request }: CallView,
): Promise<{ fingerprint?: string; mayHave: boolean; isUnsettled: boolean }[]> {
  return (await store.announcements()).flatMap((text) => {
    if (isNewer('worker', text)) return [];
    const { worker, at, tools } = decode<Announcement>('worker', text, "A worker's announcement");
    if (worker === workerId || !Object.hasOwn(tools, agent)) return [];
    const fingerprint = tools[agent]?.find(([name]) => name === tool)?.[1];
    // A plugin may have added the tool since an announcement that is older than the request.
    const isOld = request !== undefined && at < Date.parse(request.createdAt);
    return { fingerprint, mayHave: fingerprint !== undefined || isOld, isUnsettled: tools[agent] === null };
  });
}

/** False if this process lacks an ancestor's definition, or a call's tool that another live worker has. */
export async function canRun(services: Services, state: SessionState): Promise<boolean> {
  const { agent } = state.key;
  const caller = services.definitions.get(agent);
  if (!caller || !knowsAncestors(services, state)) return false;
  for (const call of state.control.view.calls.values()) {
    const own = caller.registry.get(call.tool);
    if (own?.fingerprint === call.fingerprint || call.retrieval || (await toolOf(caller, call))) continue;
    const others = await othersFor(services, agent, call);
    if (others.some(({ fingerprint, mayHave }) => (own ? fingerprint === call.fingerprint : mayHave)))
      return false;
  }
  return true;
}

/** True if the agent has live workers, and none has a tool of that name. `isWorker` says that this process is one. */
export async function isToolGone(
  services: Services,
  agent: string,
  call: CallView,
  isWorker: boolean,
): Promise<boolean> {
  const own = services.definitions.get(agent)?.registry.get(call.tool);
  if (isWorker && (own || isUnsettled(services, agent))) return false;
  const others = await othersFor(services, agent, call);
  return (isWorker || others.length > 0) && !others.some((other) => other.mayHave || other.isUnsettled);
}
