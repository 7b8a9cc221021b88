import {
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  createActor,
  createMachine,
} from 'xstate';
import { recordingInto } from '../graph/definitions.ts';
import { explore, type Vertex } from '../../actors/testing/graph.ts';

/** How to drive one machine alone, and what it may take. Its children's endings are sent as events. */
export interface Spec {
  machine: AnyStateMachine;
  inputs?: unknown[];
  /** Every one is offered in every state. */
  events: AnyEventObject[];
  /** Events of an accepted type, whose payload no state may take, except those below `exceptIn`. */
  neverTaken?: (AnyEventObject & { exceptIn?: string })[];
  /** By hand: the types that each resting state may take. It must refuse all others. */
  accepts: Record<string, string[]>;
  /** The part of the context that tells two states apart, where the whole has no bound. */
  essenceOf?(context: never): unknown;
}

const idle = createMachine({});

export function childDone(id: string, output: unknown): AnyEventObject {
  return { type: `xstate.done.actor.${id}`, output };
}

export function exploreMachine(spec: Spec): Vertex<AnyMachineSnapshot, AnyEventObject>[] {
  const { machine, inputs = [undefined], events, neverTaken = [] } = spec;
  return inputs.flatMap((input) =>
    explore<AnyMachineSnapshot, AnyEventObject>({
      start: (scope) => machine.getInitialSnapshot(scope, input),
      eventsIn: ({ status }) => (status === 'active' ? [...events, ...neverTaken] : []),
      keyOf: ({ value, context }) => JSON.stringify([value, spec.essenceOf?.(context as never) ?? context]),
      step(snapshot, event, taken, scope) {
        const recording = scope.system.inspect(recordingInto(taken));
        // Most of the machines send to a parent, so they need one.
        const self = createActor(idle, { parent: scope.self });
        const next = machine.transition(snapshot, event, { ...scope, self });
        recording.unsubscribe();
        return next;
      },
    }),
  );
}
