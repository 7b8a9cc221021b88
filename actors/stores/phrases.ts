// Format 1 shortened a small journal chunk by swapping common phrases for one byte each. This only reads them.

/** Each phrase was stored as the control character of its position, which JSON never holds unescaped. */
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

const CONTROL_CHARACTER = /[^ -\uffff]/g;

export function expandPhrases(text: string): string {
  return text.replace(CONTROL_CHARACTER, (code) => PHRASES[code.charCodeAt(0)] ?? code);
}
