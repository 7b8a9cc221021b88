import type { Json } from '../../guardrails/types.ts';
import type { GoalInput, StartOptions } from '../api/inputs.ts';

/** What can be sent to a session from outside. It is stored while it waits in the inbox. */
export type Message = { runId: string } & (
  | {
      type: 'start';
      agent: string;
      tenant?: string;
      context?: Json;
      input: string;
      goals?: GoalInput[];
      onBusy: NonNullable<StartOptions['onBusy']>;
      /** Of all that `start` was given, to tell a repeat from a clash. */
      digest: string;
      /** The caller chose the id, so another run may have it. */
      mayBeRepeat: boolean;
    }
  | { type: 'steer'; message?: string; goals: GoalInput[] }
  | { type: 'pause' }
  | { type: 'resume' }
  | { type: 'cancel' }
);

export type MessageOf<Type extends Message['type']> = Extract<Message, { type: Type }>;
