// Feeds the Stately inspector's page. @statelyai/inspect's own adapter posts to any origin, and only knows
// live actors, so this speaks the same small protocol to the one window that it opened.
import type { InspectionEvent } from '../../inspector/events.ts';
import { followRun } from '../api/streams.ts';

export const INSPECTOR = new URL('https://stately.ai/inspect');
const WINDOW_CHECK_MS = 1000;

/** One at a time, since each holds a connection. */
let current: AbortController | undefined;

export function closeInspector(): void {
  current?.abort();
}

/** Sends the run until it ends, the window closes or another is opened. False if the window is blocked. */
export function openInspector(runId: string): boolean {
  const inspector = window.open(INSPECTOR);
  if (!inspector) return false;
  current?.abort();
  const life = (current = new AbortController());
  let feeding: AbortController | undefined;

  function onItems(frames: InspectionEvent[]): void {
    for (const frame of frames) inspector?.postMessage(frame, INSPECTOR.origin);
  }

  // The page says when it listens. It says so again after a reload, and then needs everything again.
  function onMessage({ source, origin, data }: MessageEvent): void {
    if (source !== inspector || origin !== INSPECTOR.origin || data?.type !== '@statelyai.connected') return;
    feeding?.abort();
    feeding = new AbortController();
    const signal = AbortSignal.any([life.signal, feeding.signal]);
    followRun(runId, 'inspect', { onItems, signal, evenWhenHidden: true });
  }

  addEventListener('message', onMessage, { signal: life.signal });
  const timer = setInterval(() => inspector.closed && life.abort(), WINDOW_CHECK_MS);
  life.signal.addEventListener('abort', () => clearInterval(timer));
  return true;
}
