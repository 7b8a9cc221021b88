import type { Json, Request, Run, RunEvent } from 'detent';
import type { Piece } from '../drafts.ts';

/** The part of the AI SDK's `UIMessageChunk` that is sent. It is spelled out, so that Detent needs no `ai`. */
export type Chunk =
  | Piece
  | { type: 'start'; messageId: string }
  | { type: 'start-step' | 'finish-step' | 'reset-step' }
  | { type: 'steering-message'; id: string; parts: { type: 'text'; text: string }[] }
  | {
      type: 'tool-input-available';
      toolCallId: string;
      toolName: string;
      input: Json;
      providerExecuted: true;
    }
  | {
      type: 'tool-approval-request';
      toolCallId: string;
      approvalId: string;
      reason: string;
      approvalDescriptor: Request;
    }
  | { type: 'tool-approval-response'; approvalId: string; approved: boolean; reason?: string }
  | { type: 'tool-output-available'; toolCallId: string; output: Json; toolMetadata: object }
  | { type: 'tool-output-error'; toolCallId: string; errorText: string; toolMetadata: object }
  | { type: 'tool-output-denied'; toolCallId: string }
  | { type: 'file'; mediaType: string; url: string }
  | { type: 'data-run'; id: string; data: Run }
  | { type: 'data-event'; data: RunEvent; transient: true }
  | { type: 'finish'; finishReason: 'stop' | 'tool-calls' | 'other' }
  | { type: 'error'; errorText: string };
