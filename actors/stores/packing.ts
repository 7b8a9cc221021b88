// Journal chunks are most of what is stored, and most of a small chunk is the same few phrases.
import { constants, deflateSync, inflateSync } from 'node:zlib';
import { CorruptError } from './format.ts';

/** zlib's preset dictionary. It is part of the stored format: a chunk opens only with these exact bytes. */
const dictionary = Buffer.from(
  [
    '{"format":1,"commit":"","firstId":,"at":,"runId":"run_","entries":[',
    '{"type":"replied","parts":[{"type":"call","id":"call_","name":"","input":{"}}],"actions":["call_"],',
    '"calls":[{"id":"call_","tool":"","input":{"},"readOnly":true,"tier":"low","fingerprint":"","digest":""}],',
    '"usage":{"inputTokens":,"outputTokens":,"estimated":false}},',
    '{"type":"call.decided","callId":"call_","tier":"low","decision":"allow","reason":"A low-tier call runs unasked."},',
    '{"type":"call.started","callId":"call_"},"attempt":1},',
    '{"type":"moved","steps":["succeed loop/retry=succeeded loop=normalize",',
    '"normalized loop=policy loop/call.0=idle.frozen","judged loop=toolNode loop/call.0=running.executing"]}]}',
    '{"type":"call.ended","evidenceId":"e","callId":"call_"},"outcome":"succeeded","summary":"Returned  characters.",',
    '"output":"","artifacts":[],"durationMs":0,"own":{"sameness":""},"answerReadiness":true,"openGoals":[]},',
    '{"type":"moved","steps":["returned loop/call.0=done loop=evidence.recording","recorded loop=planner.measuring",',
    '"measured loop=planner.asking loop/retry=firstAttempt"]}]}',
  ].join(''),
);

/** For a small chunk, setting zlib up costs more than compressing does. */
const SMALL_CHARS = 4096;
const SMALL = {
  dictionary,
  level: 1,
  memLevel: 3,
  windowBits: 11,
  chunkSize: 2048,
  strategy: constants.Z_FIXED,
};
const LARGE = { dictionary, level: 1 };

export function pack(chunk: string): Buffer {
  return deflateSync(chunk, chunk.length <= SMALL_CHARS ? SMALL : LARGE);
}

/** zlib's checksum catches a chunk that was damaged in the store. */
export function unpack(packed: Uint8Array, sessionId: string): string {
  try {
    return inflateSync(packed, { dictionary }).toString();
  } catch (error) {
    throw new CorruptError(`The journal of session "${sessionId}"`, error);
  }
}
