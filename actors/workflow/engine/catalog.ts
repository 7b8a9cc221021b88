// Every actor that a machine and its child machines can start, each under a name that a stored run can hold.
import { hash } from 'node:crypto';
import type { AnyActorLogic, AnyStateMachine } from 'xstate';
import type { ActorKind } from './state.ts';
import { kindOf, outlineOf, referencesOf } from './xstate.ts';

export interface Source {
  /** Its name in `setup`. One that is written inline is named by its `id`, or else by its state. The root's is empty. */
  name: string;
  kind: ActorKind;
  logic: AnyActorLogic;
  /** What a machine's own `src` values stand for. */
  children: Map<string | AnyActorLogic, Source>;
}

const REMEDIES = {
  callback: 'is a fromCallback actor, whose listeners cannot be stored. Give its events with runtime.send',
  observable: 'is an observable, whose subscription cannot be stored. Give its events with runtime.send',
  custom: 'is actor logic with its own `start`, which cannot be stored. Use fromPromise or a machine',
  invalid: 'is not actor logic. Use fromTool, fromAgent, fromPromise or a machine',
};

export class Catalog {
  readonly root: Source;
  readonly sources = new Map<string, Source>();
  /** Why the machine cannot run durably, a sentence for each cause. */
  readonly faults: string[] = [];
  /** Equal for two catalogs whose states, invoked actors and timers are the same. */
  readonly fingerprint: string;

  constructor(machine: AnyStateMachine) {
    this.root = { name: '', kind: 'machine', logic: machine, children: new Map() };
    this.sources.set('', this.root);
    // The map grows as it is read, so parents come first and keep the plain names.
    for (const source of this.sources.values()) if (source.kind === 'machine') this.#addChildren(source);
    const outlines = [...this.sources.values()].map((each) => [each.name, each.kind, outlineOf(each)]);
    this.fingerprint = hash('sha1', JSON.stringify(outlines), 'base64url').slice(0, 16);
  }

  /** Logic that is spawned by value is found wherever the workflow names it. */
  resolve(parent: Source, src: string | AnyActorLogic): Source | undefined {
    return parent.children.get(src) ?? this.sources.values().find(({ logic }) => logic === src);
  }

  #addChildren(parent: Source): void {
    const where = parent.name && ` of the child machine "${parent.name}"`;
    const { actors, missing } = referencesOf(parent.logic as AnyStateMachine);
    for (const { type, name, state } of missing) {
      this.faults.push(`The ${type} "${name}"${where}, used in state "${state}", has no implementation.`);
    }
    for (const { src, name, logic } of actors) {
      const kind = kindOf(logic);
      if (kind === 'machine' || kind === 'call' || kind === 'reducer') {
        parent.children.set(src, this.#add(parent, { name, kind, logic, children: new Map() }));
      } else {
        this.faults.push(`The actor "${name}"${where} ${REMEDIES[kind]}.`);
      }
    }
  }

  /** A name that other logic has taken is qualified by the parent's, as in `shipping.lookup`. */
  #add(parent: Source, source: Source): Source {
    const qualified = parent.name ? `${parent.name}.${source.name}` : source.name;
    for (let attempt = 0; ; attempt++) {
      const name = [source.name, qualified][attempt] ?? `${qualified}.${attempt}`;
      const taken = this.sources.get(name);
      if (taken?.logic === source.logic) return taken;
      if (taken) continue;
      const named = { ...source, name };
      this.sources.set(name, named);
      return named;
    }
  }
}
