import type { Context } from '@opentelemetry/api';
import type { AnyActorRef } from 'xstate';
import { DetentError } from '../../guardrails/errors.ts';
import type { JournalRecord, KernelEntry } from '../journal/chunks.ts';
import { type Fold, Projection } from '../journal/projection.ts';
import { CorruptError, encode } from '../stores/format.ts';
import type { Commit, OutgoingMail } from '../stores/store.ts';
import type { PendingWork } from './pending-work.ts';
import type { Services, Types } from './program.ts';
import type { SessionState } from './state.ts';
import { type EventFor, stateOf, type Tree } from './tree.ts';

/** One commit in the making: the events that the tree took, and everything that is stored with them. */
export class Transaction<T extends Types> {
  readonly services: Services<T>;
  readonly state: SessionState<T>;
  readonly tree: Tree;
  readonly view: T['view'];
  /** The commit takes or keeps the session's lease. Only then can it lead to effects. */
  readonly holdsLease: boolean;

  /** The parent of any span that a handler makes. */
  readonly telemetry: Context;
  /** Of the tree as it is stored. */
  readonly workBefore: PendingWork;

  readonly records: JournalRecord<T['entry']>[] = [];
  /** Goes into the commit as it is. */
  readonly staged: Pick<
    Commit,
    'blobs' | 'taken' | 'sent' | 'spendings' | 'settings' | 'nextSettings' | 'profile' | 'sync'
  > = {
    blobs: [],
    taken: [],
    sent: [],
    spendings: [],
    sync: false,
  };

  /** The time of every entry. Taken at the first write, after the inbox is read, so none predates its message. */
  #at: number | undefined;
  /** The trace, by run. */
  readonly #steps = new Map<string, string[]>();
  #isProfileChanged = false;

  constructor(services: Services<T>, state: SessionState<T>, holdsLease: boolean, telemetry: Context) {
    this.services = services;
    this.state = state;
    this.tree = state.tree;
    this.view = state.control.view;
    this.holdsLease = holdsLease;
    this.telemetry = telemetry;
    this.workBefore = state.tree.work;
    if (state.version === 0) this.updateProfile({});
  }

  get isDirty(): boolean {
    return this.records.length > 0 || this.#steps.size > 0;
  }

  now(): number {
    return this.services.env.now();
  }

  /** Appends to the journal. Every loaded fold sees the entry at once. */
  write(entry: T['entry'] | KernelEntry, runId = this.tree.work.runId ?? ''): void {
    const at = (this.#at ??= this.now());
    const record = { id: this.state.version + this.records.length + 1, at, runId, entry };
    this.records.push(record);
    this.state.control.apply(record);
    for (const projection of this.state.loaded.values()) projection.apply(record);
  }

  /** Sends an event that the actor may rightly refuse, such as a late result. Says whether it took it. */
  trySend<Target extends AnyActorRef>(target: Target, event: EventFor<Target>, runId?: string): boolean {
    const activeBefore = this.tree.work.runId;
    const step = this.tree.send(target, event);
    if (step === undefined) return false;
    const owner = runId ?? activeBefore ?? this.tree.work.runId ?? '';
    const steps = this.#steps.get(owner) ?? [];
    steps.push(step);
    this.#steps.set(owner, steps);
    return true;
  }

  /** Sends an event that the actor must take. A refusal is a `conflict`. */
  send<Target extends AnyActorRef>(target: Target, event: EventFor<Target>, runId?: string): void {
    if (this.trySend(target, event, runId)) return;
    throw new DetentError('conflict', `"${event.type}" is not possible in the state ${stateOf(target)}.`);
  }

  /** Leaves a message in another session's inbox if, and only if, this transaction commits. */
  post(to: OutgoingMail['to'], message: T['message'], { opens }: Pick<OutgoingMail, 'opens'> = {}): void {
    this.staged.sent.push({ to, opens, id: this.services.env.id(), body: encode('message', message) });
  }

  updateProfile(patch: Partial<T['profile']>): void {
    this.state.profile = { ...this.state.profile, ...patch };
    this.#isProfileChanged = true;
  }

  /** Another fold of the journal, up to date with this transaction. It is read from the store the first time. */
  async load<View extends object>(fold: Fold<View, T['entry']>): Promise<View> {
    const { key, version, loaded } = this.state;
    const known = loaded.get(fold.name);
    if (known) return known.view as View;
    const projection = new Projection(this.services.store, key.id, fold);
    if (!(await projection.load(version))) throw new CorruptError(`The journal of session "${key.id}"`);
    for (const record of this.records) projection.apply(record);
    loaded.set(fold.name, projection);
    return projection.view;
  }

  /** Ends the transaction with its trace. A commit needs an entry, since its version is its last entry's id. */
  seal(): [JournalRecord<T['entry']>, ...JournalRecord<T['entry']>[]] {
    if (this.#isProfileChanged) this.staged.profile = encode('profile', this.state.profile);
    for (const [runId, steps] of this.#steps) this.write({ type: 'moved', steps }, runId);
    if (this.records.length === 0) this.write({ type: 'moved', steps: [] });
    return this.records as ReturnType<this['seal']>;
  }
}
