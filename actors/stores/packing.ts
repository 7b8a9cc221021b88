// Journal chunks are most of what is stored. A large one is deflated. A small one is mostly the same few
// phrases, and swapping each for one byte saves nearly as much, in a tenth of the time.
import { deflateSync, inflateSync } from 'node:zlib';
import { CorruptError } from './format.ts';

/** Part of the stored format. Each stands for the control character of its position, which JSON never holds. */
const PHRASES = [
  '{"format":1,"commit":"',
  '","firstId":',
  ',"runId":"run_',
  '","entries":[{"type":"',
  'replied","parts":[{"type":"call","id":"call_',
  '","input":{',
  '}}],"actions":["call_',
  '"],"calls":[{"id":"call_',
  '","tool":"',
  '},"readOnly":true,"tier":"low","fingerprint":"',
  '"}],"usage":{"inputTokens":',
  ',"outputTokens":',
  ',"estimated":false}},{"type":"call.decided',
  '","callId":"call_',
  '","tier":"low","decision":"allow","reason":"A low-tier call runs unasked."},{"type":"call.started',
  '{"type":"moved","steps":["',
  'succeed loop/retry=succeeded loop=normalize","',
  'normalized loop=policy loop/call.0=idle.frozen","',
  'judged loop=toolNode loop/call.0=running.executing',
  'call.ended","evidenceId":"e',
  '},"outcome":"succeeded","summary":"Returned',
  ' characters.","output":',
  ',"artifacts":[],"durationMs":',
  ',"own":{"sameness":"',
  '},"answerReadiness":true,"openGoals":[',
  'returned loop/call.0=done loop=evidence","recorded loop=planner.measuring","',
  'measured loop=planner.asking loop/retry=firstAttempt',
];

const CODES = new Map(PHRASES.map((phrase, position) => [phrase, String.fromCharCode(position)]));
const ANY_PHRASE = new RegExp(PHRASES.map((phrase) => phrase.replaceAll(/\W/g, '\\$&')).join('|'), 'g');
const ANY_CODE = /[^ -\uffff]/g;

const SMALL_CHARS = 4096;
const ZLIB_HEADER = 0x78;

/** `chunk` is JSON as `JSON.stringify` writes it. Text that comes back stands for its bytes in UTF-8. */
export function pack(chunk: string): Buffer | string {
  if (chunk.length > SMALL_CHARS) return deflateSync(chunk, { level: 1 });
  return chunk.replace(ANY_PHRASE, (phrase) => CODES.get(phrase) ?? phrase);
}

export function unpack(packed: Uint8Array, sessionId: string): string {
  if (packed[0] !== ZLIB_HEADER) {
    return Buffer.from(packed)
      .toString()
      .replace(ANY_CODE, (code) => PHRASES[code.charCodeAt(0)] ?? code);
  }
  try {
    return inflateSync(packed).toString();
  } catch (error) {
    throw new CorruptError(`The journal of session "${sessionId}"`, error);
  }
}
