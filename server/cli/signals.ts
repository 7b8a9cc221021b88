import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** One Ctrl-C under npm arrives twice: from the terminal, and passed on by npm. */
const ECHO_MS = 100;

type StopSignal = (typeof SIGNALS)[number];

/** The first signal asks for an orderly stop, and a second one exits at once. Returns what stops listening. */
export function onStopSignal(stop: (signal: StopSignal) => void): () => void {
  let firstAt: number | undefined;

  function listener(signal: StopSignal): void {
    if (firstAt === undefined) {
      firstAt = performance.now();
      stop(signal);
    } else if (signal !== 'SIGINT' || performance.now() - firstAt > ECHO_MS) {
      process.exit(128 + constants.signals[signal]);
    }
  }

  for (const signal of SIGNALS) process.on(signal, listener);
  return () => {
    for (const signal of SIGNALS) process.off(signal, listener);
  };
}
