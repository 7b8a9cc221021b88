// A user's machine between two steps. It is plain JSON, and Detent owns its shape.
import type { StateValue } from 'xstate';
import type { Json } from '../../../guardrails/types.ts';

/** A `call` is a promise actor. A `reducer` is logic that only maps events to state, as `fromTransition` makes. */
export type ActorKind = 'machine' | 'call' | 'reducer';

/** What a state began when it was entered. After a deploy it is compared with what the state would begin. */
export interface Activity {
  type: 'invoke' | 'after' | 'final';
  /** The id of the state. */
  state: string;
  /** The invoked actor's id, the type of the timer's event, or the final state's id. */
  id: string;
  /** The invoked actor's name, or the delay as it is written. */
  of: string;
}

/** The active states of one machine. */
export interface Configuration {
  value: StateValue;
  /** Their ids. The order is kept, since parallel regions take their transitions in it. */
  nodes: string[];
  activities: Activity[];
}

export interface StoredActor {
  /** Unique among a run's actors and timers. The root's is 0, and a parent's is below its children's. */
  key: number;
  parent?: number;
  /** Its logic's name in the catalog. */
  name: string;
  kind: ActorKind;
  id: string;
  systemId?: string;
  syncSnapshot?: true;
  status: 'active' | 'done' | 'error' | 'stopped';
  /** The snapshot's context, output and error, encoded by values.ts. */
  data: Json;
  configuration?: Configuration;
  children?: Record<string, number>;
  history?: Record<string, string[]>;
}

export interface StoredTimer {
  key: number;
  at: number;
  source: number;
  target: number;
  /** What `cancel` knows it by. */
  id?: string;
  isUncancellable?: true;
  event: Json;
  /** Of a timer with no delay: the transitions that led to it. Its own step goes on counting from there. */
  transitions?: number;
}

export interface MachineState {
  /** The workflow's `version` and its catalog's fingerprint, at the last step. */
  version?: string | number;
  fingerprint: string;
  nextKey: number;
  /** By key. An actor that has ended stays only while another refers to it. */
  actors: StoredActor[];
  /** Earliest first. */
  timers: StoredTimer[];
}

/** Fails the run whose machine is being stepped. */
export class MachineFault extends Error {
  override readonly name: string = 'MachineFault';
  readonly code: 'machine_error' | 'not_storable' | 'never_rests' | 'too_large';

  constructor(code: MachineFault['code'], message: string) {
    super(message);
    this.code = code;
  }
}
