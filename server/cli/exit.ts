import type { Run } from 'detent';

export const EXIT = { done: 0, failed: 1, misuse: 2, waiting: 3, guarded: 4 } as const;

export type ExitStatus = (typeof EXIT)[keyof typeof EXIT];

export function exitStatusOf({ status, outputKind }: Run): ExitStatus {
  if (status === 'completed') return outputKind === 'guarded' ? EXIT.guarded : EXIT.done;
  return hasEnded({ status }) ? EXIT.failed : EXIT.waiting;
}

export function hasEnded({ status }: Pick<Run, 'status'>): boolean {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}
