// All that Detent knows of XState's internals, pinned by test/workflow/internals.test.ts.
//
// A user's machine runs on real XState actors, so it behaves as it does under `createActor`. XState tells an
// inspector of each actor before that actor has a state, whichever copy of XState made it and however its logic
// was referred to. `Sandbox` uses that moment to take `start` from promise logic, and to replace the system's
// scheduler, so that the tree does no I/O and sets no timer.
import {
  type AnyActorLogic,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyStateNode,
  type AnyTransitionDefinition,
  createActor,
  fromTransition,
  type InspectionEvent,
  spawnChild,
  type StateValue,
} from 'xstate';
import { isError, messageOf } from '../../../guardrails/errors.ts';
import { fieldsOfThrown } from '../../../harness/tools/storable.ts';
import type { Transition } from '../../api/workflow.ts';
import {
  type Activity,
  type ActorKind,
  type Configuration,
  MachineFault,
  type MachineState,
  type StoredActor,
  type StoredTimer,
} from './state.ts';
import { decode, encode } from './values.ts';

const RESOLVE = 'xstate.promise.resolve';
const REJECT = 'xstate.promise.reject';
const UPGRADE = 'xstate.upgrade';
const RUNNING = 1;
const STOPPED = 2;
/** The end of the year 9999. A timer set beyond it never fires. */
const LAST_INSTANT = 253_402_300_799_999;

/** A catalog's entry, as far as this file reads it. */
interface Source {
  name: string;
  kind: ActorKind;
  logic: AnyActorLogic;
  children: Map<string | AnyActorLogic, Source>;
}

interface Catalog {
  root: Source;
  sources: ReadonlyMap<string, Source>;
  resolve(parent: Source, src: string | AnyActorLogic): Source | undefined;
}

// Reading a definition

export function kindOf(logic: unknown): ActorKind | 'callback' | 'observable' | 'custom' | 'invalid' {
  const { transition, start } = Object(logic) as Partial<AnyActorLogic>;
  if (typeof transition !== 'function') return 'invalid';
  if ('__xstatenode' in Object(logic)) return 'machine';
  if (!start) return 'reducer';
  // Logic does not say which function made it, but each kind ends on an event of its own.
  const after = (type: string): unknown => transition({ status: 'active' }, { type }, {} as never).status;
  try {
    if (after(RESOLVE) === 'done') return 'call';
    return after('xstate.observable.complete') === 'done' ? 'observable' : 'custom';
  } catch {
    return 'config' in Object(logic) ? 'callback' : 'custom';
  }
}

/** The function that `fromPromise` was given. */
export function promiseCreatorOf(logic: AnyActorLogic): (args: object) => unknown {
  return logic.config as (args: object) => unknown;
}

function nodesOf(machine: AnyStateMachine): Map<string, AnyStateNode> {
  return (machine as unknown as { idMap: Map<string, AnyStateNode> }).idMap;
}

/** Every transition that a state declares, with or without an event. */
export function transitionsOf(node: AnyStateNode): AnyTransitionDefinition[] {
  return [...[...node.transitions.values()].flat(), ...(node.always ?? [])];
}

/** The fields that XState's built-in actions and guards carry. */
type BuiltIn = Partial<{
  type: string;
  id: unknown;
  src: string | AnyActorLogic;
  delay: unknown;
  guards: unknown[];
}>;

export interface References {
  actors: { src: string | AnyActorLogic; name: string; logic: AnyActorLogic }[];
  missing: { type: 'actor' | 'action' | 'guard' | 'delay'; name: string; state: string }[];
}

/** The actors that a machine can start, and the names that it uses and does not implement. */
export function referencesOf(machine: AnyStateMachine): References {
  const { actors, actions, guards, delays } = machine.implementations;
  const implementations: Record<string, Record<string, unknown>> = { actors, actions, guards, delays };
  const named = Object.entries(actors as Record<string, AnyActorLogic | undefined>);
  const found: References = {
    actors: named.flatMap(([name, logic]) => (logic ? { src: name, name, logic } : [])),
    missing: [],
  };
  const seen = new Set<string>();

  for (const node of nodesOf(machine).values()) {
    const state = node.path.join('.') || node.id;
    const lookUp = (type: References['missing'][number]['type'], name: string): unknown => {
      if (seen.has(`${type} ${name}`)) return undefined;
      seen.add(`${type} ${name}`);
      const implementation = implementations[`${type}s`]?.[name];
      if (implementation === undefined) found.missing.push({ type, name, state });
      return implementation;
    };
    const visitActor = (src: string | AnyActorLogic, id: unknown, alias?: string): void => {
      if (typeof src === 'string') return void lookUp('actor', src);
      const known = found.actors.find(({ logic }) => logic === src);
      const name = known?.name ?? (typeof id === 'string' ? id : state);
      found.actors.push({ src: alias ?? src, name, logic: src });
    };
    const visit = (type: 'action' | 'guard', used: unknown): void => {
      if (!used) return;
      const { type: name = '', id, src, delay, guards: operands = [] } = used as BuiltIn;
      if (typeof used !== 'function')
        return visit(type, lookUp(type, typeof used === 'string' ? used : name));
      if (name === 'xstate.spawnChild' && src) visitActor(src, id);
      if (typeof delay === 'string') lookUp('delay', delay);
      for (const operand of operands) visit('guard', operand);
    };

    for (const [index, { src, id }] of [node.config.invoke ?? []].flat().entries()) {
      visitActor(src, id, node.invoke[index]?.src as string);
    }
    const transitions = [node.initial, ...transitionsOf(node)];
    for (const { guard } of transitions) visit('guard', guard);
    for (const action of [...node.entry, ...node.exit, ...transitions.flatMap((each) => each.actions)]) {
      visit('action', action);
    }
  }
  return found;
}

function activitiesOf(source: Source, node: AnyStateNode): Activity[] {
  const state = node.id;
  const delays = new Map(node.after.map(({ eventType, delay }) => [eventType, String(delay)]));
  return [
    ...node.invoke.map(({ id, src }): Activity => {
      return { type: 'invoke', state, id, of: source.children.get(src)?.name ?? '' };
    }),
    ...[...delays].map(([id, of]): Activity => ({ type: 'after', state, id, of })),
    ...(node.type === 'final' ? [{ type: 'final', state, id: state, of: '' } as const] : []),
  ];
}

/** What a stored run depends on in a definition, as JSON. */
export function outlineOf(source: Source): unknown[] {
  const nodes = source.kind === 'machine' ? [...nodesOf(source.logic as AnyStateMachine).values()] : [];
  return nodes.map((node) => [node.id, node.path, node.type, activitiesOf(source, node)]);
}

function configurationIn(source: Source, { value, _nodes: nodes }: AnyMachineSnapshot): Configuration {
  const activities = nodes.flatMap((node) => activitiesOf(source, node));
  return { value: value as StateValue, nodes: nodes.map(({ id }) => id), activities };
}

/** Fills in initial states and regions that the value leaves out. Throws if it names a state that does not exist. */
export function configurationOf(source: Source, value: StateValue): Configuration {
  return configurationIn(source, (source.logic as AnyStateMachine).resolveState({ value, context: {} }));
}

// Running one

interface Snapshot extends Partial<Pick<AnyMachineSnapshot, 'machine' | '_nodes' | 'can'>> {
  status: StoredActor['status'];
  value?: StateValue;
  context?: unknown;
  input?: unknown;
  output?: unknown;
  error?: unknown;
  children?: Record<string, Actor | undefined>;
  historyValue?: Record<string, AnyStateNode[]>;
}

interface Actor {
  id: string;
  sessionId: string;
  systemId?: string;
  src: string | AnyActorLogic;
  logic: AnyActorLogic;
  system: System;
  _parent?: Actor;
  _syncSnapshot?: boolean;
  _processingStatus: number;
  getSnapshot(): Snapshot;
  subscribe(observer: { error(): void }): void;
  start(): void;
}

interface System {
  _bookId(): string;
  _relay(source: Actor | undefined, target: Actor, event: AnyEventObject): void;
  scheduler: {
    schedule(source: Actor, target: Actor, event: AnyEventObject, delay: number, id?: string): void;
    cancel(source: Actor, id: string): void;
    cancelAll(source: Actor): void;
  };
}

type Timer = Omit<StoredTimer, 'event'> & { event: AnyEventObject };

export interface SandboxOptions {
  now: number;
  limits: { workflowActors: number; workflowTransitions: number };
  /** Serves XState's `log` action. */
  log?: (...values: unknown[]) => void;
  /** Hears of an event that an action sends after the step, as from a timeout. It has no tree to go to. */
  onLateEvent?: (type: string) => void;
}

/** Stands in for an actor that has ended, and whose logic a deploy has removed. */
const REMOVED: Source = { name: '', kind: 'reducer', logic: fromTransition(() => 0, 0), children: new Map() };

/** A tree of actors that lives for one step. */
export class Sandbox {
  readonly transitions: Transition[] = [];
  /** Once set, no further event is delivered. */
  fault: MachineFault | undefined;
  /** For each error that a child machine ended with, the first one that did. */
  readonly origins = new Map<unknown, Pick<Transition, 'path' | 'value'>>();

  readonly #catalog: Catalog;
  readonly #options: SandboxOptions;
  readonly #actors = new Map<number, Actor>();
  readonly #entries = new Map<object, { key: number; source: Source }>();
  #timers: Timer[] = [];
  #nextKey = 0;
  #count = 0;
  /** Set while an actor is being restored. */
  #restoring: { key: number; source: Source } | undefined;
  /** Events flow only during the step. Restoring an actor sends some, and so may an action's own timeout later. */
  #phase: 'restoring' | 'stepping' | 'closed' = 'restoring';

  constructor(catalog: Catalog, options: SandboxOptions) {
    this.#catalog = catalog;
    this.#options = options;
  }

  /** The root's. Its `value` is missing if the machine threw before it had one. */
  get snapshot(): Pick<Snapshot, 'status' | 'value' | 'context' | 'output' | 'error'> {
    return this.#actors.get(0)?.getSnapshot() ?? { status: 'error' };
  }

  start(input: unknown): void {
    this.#phase = 'stepping';
    this.#create(this.#catalog.root.logic, { input }).start();
  }

  /** XState's own restore knows only references to an actor's children, so the snapshots are filled in here. */
  restore({ actors, timers, nextKey }: MachineState): void {
    for (const { key, name, kind, parent, id, systemId, syncSnapshot, status, configuration } of actors) {
      const found = this.#catalog.sources.get(name);
      const source = found?.kind === kind ? found : REMOVED;
      this.#restoring = { key, source };
      const snapshot = configuration ? { status, value: configuration.value, children: {} } : { status };
      const options = { id, systemId, syncSnapshot, snapshot, parent: this.#actors.get(parent ?? -1) };
      const actor = this.#create(source.logic, options);
      if (status !== 'active') actor._processingStatus = STOPPED;
    }
    this.#restoring = undefined;
    this.#nextKey = nextKey;

    const actorAt = (key: number): Actor | undefined => this.#actors.get(key);
    for (const { key, data, configuration, children = {}, history = {} } of actors) {
      const snapshot = Object.assign(actorAt(key)?.getSnapshot() ?? {}, decode(data, actorAt)) as Snapshot;
      if (!snapshot.machine || !configuration) continue;
      const known = nodesOf(snapshot.machine);
      const nodesAt = (ids: string[]): AnyStateNode[] => ids.flatMap((id) => known.get(id) ?? []);
      const remembered = Object.entries(history).map(([id, ids]) => [id, nodesAt(ids)] as const);
      snapshot.value = configuration.value;
      snapshot._nodes = nodesAt(configuration.nodes);
      snapshot.children = Object.fromEntries(Object.entries(children).map(([id, at]) => [id, actorAt(at)]));
      snapshot.historyValue = Object.fromEntries(remembered.filter(([, nodes]) => nodes.length > 0));
    }
    this.#timers = timers.map((timer) => ({
      ...timer,
      event: decode(timer.event, actorAt) as AnyEventObject,
    }));
    for (const { key, status } of actors) if (status === 'active') actorAt(key)?.start();
    this.#phase = 'stepping';
  }

  /** Throws if a guard does. */
  can(event: AnyEventObject): boolean {
    const snapshot = this.#actors.get(0)?.getSnapshot();
    return snapshot?.status === 'active' && snapshot.can?.(event) === true;
  }

  /** The types of the events that the root's active states have a transition for. */
  get events(): string[] {
    return [
      ...new Set(
        this.#actors
          .get(0)
          ?.getSnapshot()
          ._nodes?.flatMap((node) => node.ownEvents),
      ),
    ];
  }

  /** Does nothing if the actor has ended. */
  send(key: number, event: AnyEventObject, from?: number): void {
    const actor = this.#actors.get(key);
    actor?.system._relay(this.#actors.get(from ?? -1), actor, event);
  }

  settle(key: number, result: { output: unknown } | { error: unknown }): void {
    const event =
      'error' in result ? { type: REJECT, data: result.error } : { type: RESOLVE, data: result.output };
    this.send(key, event, key);
  }

  fire(key: number): void {
    const timer = this.#timers.find((each) => each.key === key);
    if (!timer) return;
    this.#timers = this.#timers.filter((each) => each !== timer);
    this.#dropHandle(timer.source, timer.id);
    this.#count += timer.transitions ?? 0;
    this.send(timer.target, timer.event, timer.source);
  }

  /** Begins activities of states that are already active, by a transition that the machine does not have. */
  begin(key: number, activities: Activity[]): void {
    const snapshot = this.#actors.get(key)?.getSnapshot();
    const machine = snapshot?.machine;
    if (!snapshot || !machine) return;
    const transitions = activities.map(({ type, state, id }) => {
      const source = nodesOf(machine).get(state) ?? machine.root;
      if (type === 'final') return { source, target: [source], reenter: true, actions: [] };
      const invoked = source.invoke.filter((each) => type === 'invoke' && each.id === id);
      const actions = [
        // XState writes `after` as an entry action that raises a delayed event.
        ...source.entry.filter((action) => type === 'after' && (action as BuiltIn).id === id),
        ...invoked.map((each) => spawnChild(each.src, { ...each, syncSnapshot: !!each.onSnapshot } as never)),
      ];
      return { source, actions };
    });
    const getTransitionData = (from: AnyMachineSnapshot, event: AnyEventObject): unknown =>
      event.type === UPGRADE ? transitions : machine.getTransitionData(from, event);
    snapshot.machine = Object.assign(Object.create(machine) as AnyStateMachine, { getTransitionData });
    this.send(key, { type: UPGRADE });
  }

  close(): void {
    this.#phase = 'closed';
  }

  /** The input of a call that this step started. */
  inputOf(key: number): unknown {
    return this.#actors.get(key)?.getSnapshot().input;
  }

  /** Throws a `MachineFault` if anything would not come back. */
  save(): Pick<MachineState, 'actors' | 'timers' | 'nextKey'> {
    const kept = new Set(this.#actors.values().filter((actor) => this.#isLive(actor)));
    if (kept.size > this.#options.limits.workflowActors) throw this.#tooManyActors();
    const keyOf = (value: object): number | undefined => {
      const key = this.#entries.get(value)?.key;
      if (key !== undefined) kept.add(value as Actor);
      return key;
    };
    const timers = this.#timers
      .filter(({ source, target }) => [source, target].every((key) => this.#isLive(this.#actors.get(key))))
      .map((timer) => ({ ...timer, event: encode(timer.event, 'a delayed event', { keyOf }) }))
      .sort((a, b) => a.at - b.at || a.key - b.key);
    const actors: StoredActor[] = [];
    // The set grows as it is read: saving an actor keeps those that it refers to.
    for (const actor of kept) actors.push(this.#saveActor(actor, keyOf));
    return { nextKey: this.#nextKey, actors: actors.sort((a, b) => a.key - b.key), timers };
  }

  #saveActor(actor: Actor, keyOf: (value: object) => number | undefined): StoredActor {
    const { key, source } = this.#entryOf(actor);
    const snapshot = actor.getSnapshot();
    const { status, context, output, error, children = {}, historyValue = {} } = snapshot;
    const fields = { ...(source.kind === 'reducer' && snapshot), context, output, error: plain(error) };
    const data = Object.entries(fields).filter(([name, field]) => name !== 'status' && field !== undefined);
    const stored: StoredActor = {
      key,
      parent: actor._parent && keyOf(actor._parent),
      name: source.name,
      kind: source.kind,
      id: actor.id,
      systemId: this.#isLive(actor) ? actor.systemId : undefined,
      syncSnapshot: actor._syncSnapshot || undefined,
      status: status === 'active' && !this.#isLive(actor) ? 'stopped' : status,
      data: encode(Object.fromEntries(data), this.#pathOf(actor).join('/'), { keyOf }),
    };
    if (!snapshot._nodes) return stored;
    const childKeys = Object.entries(children).map(([id, child]) => {
      const childKey = child && keyOf(child);
      if (childKey !== undefined) return [id, childKey] as const;
      throw new MachineFault('machine_error', `The spawned actor "${id}" has no implementation.`);
    });
    const history = Object.entries(historyValue).map(
      ([id, nodes]) => [id, nodes.map((node) => node.id)] as const,
    );
    return {
      ...stored,
      configuration: configurationIn(source, snapshot as AnyMachineSnapshot),
      children: Object.fromEntries(childKeys),
      history: Object.fromEntries(history),
    };
  }

  #create(logic: AnyActorLogic, options: object): Actor {
    const inspect = (event: InspectionEvent): void => this.#inspect(event);
    const logger = this.#options.log ?? (() => {});
    const actor = createActor(logic, { ...options, inspect, logger }) as unknown as Actor;
    // XState rethrows a root's unobserved error from a timer, which would end the process.
    if (!actor._parent) actor.subscribe({ error() {} });
    return actor;
  }

  /** What this throws ends the actor's transition, which is the only way to stop one that never rests. */
  #inspect(inspected: InspectionEvent): void {
    if (inspected.type !== '@xstate.actor' && inspected.type !== '@xstate.microstep') return;
    const actor = inspected.actorRef as unknown as Actor;
    if (inspected.type === '@xstate.actor') {
      this.#adopt(actor);
    } else if (inspected._transitions.length > 0) {
      const edges = inspected._transitions.map(({ source, target }) => ({
        source: source.path.join('.'),
        target: target?.[0]?.path.join('.'),
      }));
      this.#record(actor, inspected.event.type, (inspected.snapshot as AnyMachineSnapshot).value, edges);
    } else {
      this.#countTransition();
    }
    if (this.fault) throw this.fault;
  }

  #adopt(actor: Actor): void {
    const parent = actor._parent && this.#entryOf(actor._parent).source;
    if (!parent) this.#takeOver(actor.system);
    const source =
      this.#restoring?.source ?? (parent ? this.#catalog.resolve(parent, actor.src) : this.#catalog.root);
    if (!source) {
      const remedy =
        'List that logic in setup({ actors }) and spawn it by that name, so that another process can find it.';
      this.fault ??= new MachineFault(
        'not_storable',
        `It spawned "${actor.id}" from logic with no name. ${remedy}`,
      );
      return;
    }
    const key = this.#restoring?.key ?? this.#nextKey++;
    this.#actors.set(key, actor);
    this.#entries.set(actor, { key, source });
    if (!parent) actor.id = actor.sessionId = 'x:0';
    if (source.kind === 'call') actor.logic = { ...actor.logic, start: undefined };
    if (this.#restoring) return;

    const { workflowActors } = this.#options.limits;
    // `save` applies the limit exactly. This stops a step that would spawn without end.
    if (this.#actors.size % workflowActors === 0) {
      const alive = [...this.#actors.values()].filter((each) => each._processingStatus !== STOPPED);
      if (alive.length > 2 * workflowActors) this.fault ??= this.#tooManyActors();
    }
    if (source.kind === 'machine') this.#record(actor, 'xstate.init', configurationOf(source, {}).value, []);
  }

  #takeOver(system: System): void {
    // An actor with no `id` is named by this. XState's own counter starts again in each process.
    system._bookId = () => `x:${this.#restoring?.key ?? this.#nextKey}`;

    const relay = system._relay.bind(system);
    system._relay = (source, target, event) => {
      if (this.#phase === 'closed') this.#options.onLateEvent?.(event.type);
      if (this.#phase !== 'stepping' || this.fault || target._processingStatus === STOPPED) return;
      const isFailure = source && event.type === `xstate.error.actor.${source.id}`;
      relay(source, target, isFailure ? { ...event, error: this.#noteFailure(source, event.error) } : event);
    };

    const keyOf = (actor: Actor): number => this.#entryOf(actor).key;
    const remove = (isRemoved: (timer: Timer) => boolean): void => {
      this.#timers = this.#timers.filter((timer) => !isRemoved(timer));
    };
    system.scheduler = {
      schedule: (source, target, event, delay, id) =>
        this.#schedule(keyOf(source), keyOf(target), event, delay, id),
      cancel: (source, id) =>
        remove((timer) => timer.source === keyOf(source) && timer.id === id && !timer.isUncancellable),
      cancelAll: (source) => remove((timer) => timer.source === keyOf(source)),
    };
  }

  #schedule(source: number, target: number, event: AnyEventObject, delayMs: number, id?: string): void {
    if (Number.isNaN(delayMs)) throw new Error(`The delay of "${event.type}" is NaN.`);
    const at = this.#options.now + Math.max(0, Math.ceil(delayMs));
    this.#dropHandle(source, id);
    if (at > LAST_INSTANT) return;
    const transitions = delayMs > 0 ? undefined : this.#count;
    this.#timers.push({ key: this.#nextKey++, at, source, target, id, event, transitions });
  }

  /** XState keeps one handle for each id, and drops it when a timer of that id is set or fires. */
  #dropHandle(source: number, id: string | undefined): void {
    for (const timer of this.#timers)
      if (timer.source === source && timer.id === id) timer.isUncancellable = true;
  }

  /** Gives the error as the parent gets it. */
  #noteFailure(actor: Actor, thrown: unknown): unknown {
    const error = plain(thrown);
    const { value } = actor.getSnapshot();
    if (value && !this.origins.has(error)) this.origins.set(error, { path: this.#pathOf(actor), value });
    return error;
  }

  #record(actor: Actor, event: string, value: StateValue, edges: Transition['edges']): void {
    if (this.fault) return;
    const machine = this.#entryOf(actor).source.name;
    this.transitions.push({ path: this.#pathOf(actor), machine, event, value, edges });
    this.#countTransition();
  }

  #countTransition(): void {
    const limit = this.#options.limits.workflowTransitions;
    if (++this.#count <= limit) return;
    const message = `It took ${limit} transitions without coming to rest. End the loop, or raise limits.workflowTransitions.`;
    this.fault ??= new MachineFault('never_rests', message);
  }

  #tooManyActors(): MachineFault {
    const limit = this.#options.limits.workflowActors;
    return new MachineFault(
      'too_large',
      `It has over ${limit} actors. Stop some, or raise limits.workflowActors.`,
    );
  }

  /** XState leaves the children of a machine that threw running. Here no actor outlives its parent. */
  #isLive(actor: Actor | undefined): boolean {
    return actor?._processingStatus === RUNNING && (!actor._parent || this.#isLive(actor._parent));
  }

  #entryOf(actor: Actor): { key: number; source: Source } {
    const entry = this.#entries.get(actor);
    if (!entry) throw new Error(`The actor "${actor.id}" is not part of this workflow.`);
    return entry;
  }

  #pathOf(actor: Actor): string[] {
    return actor._parent ? [...this.#pathOf(actor._parent), actor.id] : [];
  }
}

/** An `Error` cannot be stored, so a child machine's reaches `onError` in the form that a call's does. */
function plain(thrown: unknown): unknown {
  return isError(thrown)
    ? { ...fieldsOfThrown(thrown), outcome: 'failed', message: messageOf(thrown) }
    : thrown;
}
