import { messageOf } from '../../guardrails/errors.ts';
import type { Diagnostics, MachineName, Move } from '../api/diagnostics.ts';
import { iso } from '../environment.ts';
import type { Worker } from '../runs/services.ts';
import { charts } from './charts.ts';
import { followRun } from './streams.ts';

function machineAt(path: string): MachineName {
  const name = path.slice(path.lastIndexOf('/') + 1);
  if (name === 'session' || name === 'approval' || name === 'retry') return name;
  return name === 'loop' ? 'agentLoop' : 'toolCall';
}

function toMove(text: string): Move {
  const [path = '', state] = text.split('=');
  // The trace leaves the root out of the paths below it.
  const actor = path === 'retry' ? 'session/retry' : path;
  return { actor, machine: machineAt(actor), ...(state && { state }) };
}

export function diagnosticsOf(worker: Worker): Diagnostics {
  const { store, observers, closed } = worker.services;
  return {
    machines: charts,

    async *trace(runId, { after, follow, signal } = {}) {
      const live = follow ? 'entries' : 'none';
      for await (const commit of followRun(worker, runId, { after, signal, live })) {
        for (const { id, at, entry } of Array.isArray(commit) ? commit : []) {
          for (const step of entry.type === 'moved' ? entry.steps : []) {
            const [event = '', ...moves] = step.split(' ');
            yield { id, at: iso(at), event, moves: moves.map(toMove) };
          }
        }
      }
    },

    async health() {
      const facts = { store: store.kind, sessions: worker.size };
      if (closed.aborted) return { ok: false, ...facts, error: 'The runtime is closed.' };
      return store.feedEnd().then(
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
