import { useEffect, useRef, useState } from 'preact/hooks';
import { announceChange, onChange } from './changes.ts';
import { type Failure, failureOf } from './http.ts';

const LONGEST_REST_MS = 1000;

/** After a failed reload it has both: the last value, and why there is no newer one. */
export interface Resource<Value> {
  value?: Value;
  failure?: Failure;
}

export interface Command {
  isBusy: boolean;
  failure?: Failure;
  run: (work: () => Promise<unknown>) => void;
}

/** An effect whose clean-up is an abort. */
export function useAbortable(effect: (signal: AbortSignal) => void, inputs: unknown[]): void {
  useEffect(() => {
    const life = new AbortController();
    effect(life.signal);
    return () => life.abort();
  }, inputs);
}

/**
 * Loads a value, and again on each change. A value that is `fixed` is loaded until that succeeds. `everyMs` is
 * for one whose changes no stream tells of.
 */
export function useResource<Value>(
  load: () => Promise<Value>,
  inputs: (string | undefined)[],
  { fixed = false, everyMs = 0 } = {},
): Resource<Value> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<Resource<Value> & { key?: string }>({});
  useAbortable(
    (signal) => {
      let value: Value | undefined;
      const refresh = oneAtATime(async () => {
        if (fixed && value !== undefined) return;
        let failure: Failure | undefined;
        try {
          value = await load();
        } catch (error) {
          failure = failureOf(error);
        }
        if (!signal.aborted) setState({ key, value, failure });
      });
      refresh();
      onChange(refresh, signal);
      if (everyMs === 0) return;
      const timer = setInterval(() => document.hidden || refresh(), everyMs);
      signal.addEventListener('abort', () => clearInterval(timer));
    },
    [key],
  );
  return state.key === key ? state : {};
}

/**
 * Calls that come during the work cause one more round, so an old response never replaces a newer one. It rests
 * between rounds for as long as it worked, so a busy feed cannot keep a slow search running without a break.
 */
function oneAtATime(work: () => Promise<void>): () => void {
  let queue = Promise.resolve();
  let isQueued = false;
  return () => {
    if (isQueued) return;
    isQueued = true;
    queue = queue.then(async () => {
      isQueued = false;
      const startedAt = performance.now();
      await work();
      await new Promise((wake) => setTimeout(wake, Math.min(performance.now() - startedAt, LONGEST_REST_MS)));
    });
  };
}

/** Something that a person asks for. It runs once at a time, and keeps the reason when it fails. */
export function useCommand(): Command {
  const [state, setState] = useState<Omit<Command, 'run'>>({ isBusy: false });
  const isRunning = useRef(false);

  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true });
    const failure = await work().then(() => undefined, failureOf);
    isRunning.current = false;
    setState({ isBusy: false, failure });
    announceChange();
  }

  return { ...state, run: (work) => void run(work) };
}
