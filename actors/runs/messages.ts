import type { SpanContext } from '@opentelemetry/api';
import type { Json, JsonObject, ReceiptLine } from '../../guardrails/types.ts';
import type { CheckedFile } from '../../harness/files/file.ts';
import type { FinishedCall, GoalInput, History, StartOptions } from '../api/inputs.ts';
import type { Run } from '../api/shapes.ts';
import type { Cautions, EntryOf } from '../journal/entries.ts';

export interface Ancestor {
  agent: string;
  sessionId: string;
  runId: string;
  callId: string;
  /** The name under which it called its child. */
  tool: string;
}

export type ParentSpan = Pick<SpanContext, 'traceId' | 'spanId' | 'traceFlags'>;

/** What can be sent to a session from outside. It is stored while it waits in the inbox. */
export type Message = { runId: string } & (
  | {
      type: 'start';
      agent: string;
      tenant?: string;
      context?: Json;
      /** Of the context as the caller wrote it, if the agent's schema has since parsed it. */
      contextDigest?: string;
      input: string;
      files?: CheckedFile[];
      history?: History;
      goals?: GoalInput[];
      by?: string;
      labels?: Run['labels'];
      onBusy: NonNullable<StartOptions['onBusy']>;
      /** Of all that `start` was given, to tell a repeat from a clash. */
      digest: string;
      /** The caller chose the id, so another run may have it. */
      mayBeRepeat: boolean;
      /** Given for a child run. */
      ancestors?: Ancestor[];
      parentSpan?: ParentSpan;
      cautions?: Cautions;
      /** The untrusted content that its parent has read, and that may have shaped its task. */
      untrusted?: string;
    }
  | { type: 'steer'; message?: string; goals: GoalInput[] }
  /** `event` is encoded, so that it keeps its Dates. */
  | { type: 'send'; event: JsonObject; id?: string; defer?: boolean }
  | { type: 'pause' }
  | { type: 'resume' }
  | { type: 'cancel' }
  | { type: 'finish'; callId: string; result: FinishedCall; digest: string }
  /** To a parent, whose child could not start. */
  | { type: 'unstarted'; callId: string; error: string }
  /** From a child to its parent, whose call and run these ids name. */
  | {
      type: 'report';
      callId: string;
      childRunId: string;
      /** The lines of its receipt that changed. */
      lines: ReceiptLine[];
      corrections: EntryOf<'run.corrected'>[];
      /** The whole child run, in the report of its end. */
      ended?: Run;
      cautions?: Cautions;
      untrusted?: string;
      /** Absent from a late correction, which follows the child's end. */
      progress?: Pick<Run, 'status' | 'requests' | 'usage'>;
    }
);

export type MessageOf<Type extends Message['type']> = Extract<Message, { type: Type }>;
