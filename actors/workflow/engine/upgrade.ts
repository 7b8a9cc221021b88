// Carries a stored run over to a machine that has changed since its last step.
import type { StateValue } from 'xstate';
import { messageOf } from '../../../guardrails/errors.ts';
import { isJsonObject } from '../../../guardrails/json.ts';
import type { Catalog } from './catalog.ts';
import type { Activity, Configuration, MachineState, StoredActor } from './state.ts';
import { decode, encode } from './values.ts';
import { configurationOf } from './xstate.ts';

export type Migrate = (
  stored: { value: StateValue; context: never },
  fromVersion: string | number | undefined,
) => { value: StateValue; context: unknown };

export interface Upgrade {
  state: MachineState;
  /** For each running machine, by key: what its active states have gained, which has yet to begin. */
  gained: Map<number, Activity[]>;
  isMigrated: boolean;
}

/** Stands for an actor in the context that `migrate` is given. */
class ActorReference {
  readonly key: number;

  constructor(key: number) {
    this.key = key;
  }
}

/** Gives the reason if the run cannot go on. */
export function upgrade(stored: MachineState, catalog: Catalog, migrate?: Migrate): Upgrade | string {
  const state = structuredClone(stored);
  const misfit = state.actors
    .filter(({ status }) => status === 'active')
    .map((actor) => misfitOf(actor, catalog))
    .find(Boolean);
  if (misfit && !migrate) return misfit;
  try {
    if (misfit && migrate) applyMigration(state, migrate);
  } catch (error) {
    return `${misfit} migrate failed: ${messageOf(error)}`;
  }

  const gained: Upgrade['gained'] = new Map();
  for (const actor of state.actors) {
    const source = catalog.sources.get(actor.name);
    const parent = state.actors.find(({ key }) => key === actor.parent);
    const isOrphan = parent !== undefined && parent.status !== 'active';
    if (actor.status === 'active' && (isOrphan || source?.kind !== actor.kind)) actor.status = 'stopped';
    const problem = misfitOf(actor, catalog);
    // Starting a child machine again would repeat its calls.
    if (problem && actor.status === 'active') return `After migrate: ${problem}`;
    if (problem) {
      Object.assign(actor, { kind: 'reducer', name: '', configuration: undefined });
    } else if (source && actor.configuration) {
      const next = configurationOf(source, actor.configuration.value);
      if (actor.status === 'active') gained.set(actor.key, carryOver(state, actor, next, catalog));
      actor.configuration = next;
    }
  }
  return { state, gained, isMigrated: misfit !== undefined };
}

function misfitOf({ name, kind, configuration }: StoredActor, catalog: Catalog): string | undefined {
  const source = catalog.sources.get(name);
  if (source?.kind !== kind) return `The machine has no actor "${name}" for the one that is running.`;
  try {
    if (configuration) configurationOf(source, configuration.value);
    return undefined;
  } catch {
    const which = name ? `child machine "${name}"` : 'machine';
    return `The ${which} has no state ${JSON.stringify(configuration?.value)}.`;
  }
}

function applyMigration({ actors: [root], version }: MachineState, migrate: Migrate): void {
  if (!root?.configuration) return;
  const { context } = decode(root.data, (key) => new ActorReference(key)) as { context: never };
  const next = migrate({ value: root.configuration.value, context }, version);
  if (!isJsonObject(next?.context) || !next.value) throw new Error('It must return { value, context }.');
  const keyOf = (value: object): number | undefined =>
    value instanceof ActorReference ? value.key : undefined;
  root.data = encode({ context: next.context }, '', { keyOf });
  root.configuration.value = next.value;
}

/**
 * Pairs what the old states had begun with what the new ones would, and gives the rest of the new. A paired call
 * is not made again and a paired timer keeps its deadline, so renaming a state repeats nothing.
 */
function carryOver(
  state: MachineState,
  actor: StoredActor,
  next: Configuration,
  catalog: Catalog,
): Activity[] {
  const isCall = ({ of }: Activity): boolean => catalog.sources.get(of)?.kind === 'call';
  const childOf = ({ id }: Activity): StoredActor | undefined =>
    state.actors.find(({ key }) => key === actor.children?.[id]);
  const likenesses: ((old: Activity, fresh: Activity) => boolean)[] = [
    (old, fresh) => old.id === fresh.id && old.of === fresh.of,
    (old, fresh) => old.type !== 'final' && old.of === fresh.of,
    (old, fresh) => old.type === 'after' && old.state === fresh.state,
    (old, fresh) =>
      old.type === 'invoke' && old.id === fresh.id && childOf(old)?.kind === 'call' && isCall(fresh),
  ];
  const unpaired = new Set(next.activities);
  const pairs = new Map<Activity, Activity | undefined>(
    actor.configuration?.activities.map((old) => [old, undefined]),
  );
  for (const isAlike of likenesses) {
    for (const [old, paired] of pairs) {
      const fresh = paired ?? unpaired.values().find((each) => each.type === old.type && isAlike(old, each));
      pairs.set(old, fresh);
      if (fresh) unpaired.delete(fresh);
    }
  }

  const moved = new Map<string, number>();
  const timers = new Map(
    state.timers.filter(({ source }) => source === actor.key).map((each) => [each.id, each]),
  );
  for (const [old, fresh] of pairs) {
    const timer = old.type === 'after' ? timers.get(old.id) : undefined;
    if (timer && fresh) Object.assign(timer, { id: fresh.id, event: { type: fresh.id } });
    else if (timer) state.timers.splice(state.timers.indexOf(timer), 1);

    const child = old.type === 'invoke' ? childOf(old) : undefined;
    if (!child) continue;
    delete actor.children?.[old.id];
    if (fresh) moved.set(fresh.id, Object.assign(child, { id: fresh.id, name: fresh.of }).key);
    else if (child.status === 'active') child.status = 'stopped';
  }
  actor.children = { ...actor.children, ...Object.fromEntries(moved) };
  return [...unpaired];
}
