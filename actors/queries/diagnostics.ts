import { messageOf } from '../../guardrails/errors.ts';
import type { TokenUsage } from '../../harness/models/call.ts';
import type { Diagnostics, MachineName, Move } from '../api/diagnostics.ts';
import { iso } from '../environment.ts';
import type { Transition } from '../api/workflow.ts';
import { leavesOf } from '../kernel/tree.ts';
import { findRow } from '../runs/rows.ts';
import type { Worker } from '../runs/services.ts';
import { CompiledWorkflow } from '../workflow/compiled.ts';
import { CallSlots } from './call-slots.ts';
import { charts } from './charts.ts';
import { misfitsOf } from './misfits.ts';
import { promptOf } from './prompt.ts';
import { followRun } from './streams.ts';

function machineAt(path: string, loop: MachineName): MachineName {
  const name = path.slice(path.lastIndexOf('/') + 1);
  if (name === 'session' || name === 'approval' || name === 'retry') return name;
  return name === 'loop' ? loop : 'toolCall';
}

function toMove(text: string, loop: MachineName): Move {
  const [path = '', state, ...passages] = text.split('=');
  const passed = passages.map((passage) => {
    const [source = '', guard] = passage.split(/[[\]]/);
    return { source, ...(guard && { guard }) };
  });
  // The trace leaves the root out of the paths below it.
  const actor = path === 'retry' ? 'session/retry' : path;
  return {
    actor,
    machine: machineAt(actor, loop),
    ...(state && { state }),
    ...(passed.length > 0 && { passed }),
  };
}

function toUsersMove({ path, machine, value, edges }: Transition, workflow: string): Move {
  const source = { workflow, actor: machine || undefined };
  return {
    actor: ['machine', ...path].join('/'),
    machine: 'user',
    source,
    state: leavesOf(value).join(),
    edges,
  };
}

export function diagnosticsOf(worker: Worker): Diagnostics {
  const { store, observers, closed, definitions } = worker.services;
  return {
    machines: () => charts(definitions.values()),

    async *trace(runId, { after, follow, signal } = {}) {
      worker.checkOpen();
      const { agent, state } = (await findRow(worker.services, runId)).run;
      const loop = state || definitions.get(agent) instanceof CompiledWorkflow ? 'workflow' : 'agentLoop';
      const live = follow ? 'entries' : 'none';
      const slots = new CallSlots();
      const usage: TokenUsage[] = [];
      for await (const commit of followRun(worker, runId, { after, signal, live })) {
        for (const { id, at, entry } of Array.isArray(commit) ? commit : []) {
          if (entry.type === 'replied' || entry.type === 'frozen') slots.expect(entry.calls);
          if (entry.type === 'replied' || entry.type === 'spent') usage.push(entry.usage);
          for (const step of entry.type === 'moved' ? entry.steps : []) {
            const [event = '', ...moves] = step.split(' ');
            yield {
              id,
              at: iso(at),
              event,
              moves: moves.map((move) => slots.named(toMove(move, loop))),
              ...(usage.length > 0 && { usage: usage.splice(0) }),
            };
          }
          for (const transition of (entry.type === 'state.changed' && entry.own?.transitions) || []) {
            yield { id, at: iso(at), event: transition.event, moves: [toUsersMove(transition, agent)] };
          }
        }
      }
    },

    async misfits(runId) {
      worker.checkOpen();
      return misfitsOf(worker.services, runId);
    },

    async prompt(runId, step) {
      worker.checkOpen();
      return promptOf(worker.services, runId, step);
    },

    async health() {
      const facts = { store: store.kind, sessions: worker.size };
      if (closed.aborted) return { ok: false, ...facts, error: 'The runtime is closed.' };
      return store.probe().then(
        () => ({ ok: true, ...facts }),
        (error: unknown) => ({ ok: false, ...facts, error: messageOf(error) }),
      );
    },

    observe(listener) {
      observers.add(listener);
      return () => void observers.delete(listener);
    },
  };
}
