import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf } from './errors.ts';
import { exactBigint, jsonCopy } from './json.ts';
import { isControlAction, isCallAsText } from './normalize/actions.ts';
import { readWhole } from './normalize/reader.ts';
import type { Json } from './types.ts';
import { abridge, clip, describeFaults } from './wording.ts';

export type Evaluation = { ok: true; object?: Json } | { ok: false; flaw: string };

interface Checks {
  hasEvidence(id: string): boolean;
  isTool?(name: string): boolean;
  output?: StandardSchemaV1;
}

const CODE = /```[^]*?(?:```|$)|~~~[^]*?~~~|``.*?``|`[^`\n]*`/g;
const FENCED = /```\w*([^]*)```/;
const CITATION = /\[e\d+(?:, ?e\d+)*\]/g;
const CONTROL_TOKEN = /<[|｜][^\s<>]{1,40}[|｜]>|^<\/?think>/m;

/** Checks an answer, with no model. `flaw` names all that is wrong, and how to mend it. */
export function evaluate(text: string, checks: Checks): Evaluation {
  if (text.trim() === '') return flawed('The answer is empty. Write your reply to the user.');
  if (checks.output) return evaluateObject(text, checks.output, checks);
  const prose = text.replaceAll(CODE, '…');
  const flaws = [callIn(text, prose, checks), controlTokenIn(prose), falseCitationIn(prose, checks)];
  return flaws.some(Boolean) ? flawed(...flaws) : { ok: true };
}

function flawed(...flaws: (string | undefined)[]): Evaluation {
  return { ok: false, flaw: flaws.filter(Boolean).join(' ') };
}

function evaluateObject(text: string, output: StandardSchemaV1, checks: Checks): Evaluation {
  const mend = 'Reply with only JSON that fits the output schema.';
  const bare = readWhole(text);
  const fenced = bare.ok ? undefined : FENCED.exec(text)?.[1];
  const reading = fenced === undefined ? bare : readWhole(fenced);
  if (!reading.ok) return flawed(`The answer is not readable JSON: ${reading.problem}. ${mend}`);

  const citation = falseCitationIn(JSON.stringify(reading.value).replaceAll(CODE, '…'), checks);
  try {
    const parsed = output['~standard'].validate(reading.value);
    if (parsed instanceof Promise) throw new Error('It must validate at once.');
    if (parsed.issues)
      return flawed(`The answer does not fit: ${describeFaults(parsed.issues)}. ${mend}`, citation);
    return citation
      ? flawed(citation)
      : { ok: true, object: jsonCopy(parsed.value, exactBigint) ?? reading.value };
  } catch (error) {
    return flawed(`The output schema threw on the answer: ${clip(messageOf(error), 200)}. ${mend}`, citation);
  }
}

function callIn(text: string, prose: string, checks: Checks): string | undefined {
  const isKnown = (name: string): boolean => isControlAction(name) || checks.isTool?.(name) === true;
  if (!isCallAsText(text, isKnown) && !endsInCall(prose)) return undefined;
  return 'The answer holds a call written as text, which does not run. Make the call, or answer in plain words.';
}

function controlTokenIn(prose: string): string | undefined {
  const token = CONTROL_TOKEN.exec(prose)?.[0];
  return token && `The answer holds the control token ${token}. Leave it out, or quote it in backticks.`;
}

/** A tagged call that closes the reply was meant to run, unless a colon introduces it as an example. */
function endsInCall(prose: string): boolean {
  const start = prose.indexOf('\n<tool_call>');
  if (start === -1 || /[:：]$/.test(prose.slice(0, start).trimEnd())) return false;
  return isCallAsText(prose.slice(start), isControlAction);
}

function falseCitationIn(prose: string, checks: Checks): string | undefined {
  const cited = new Set(prose.match(CITATION)?.flatMap((citation) => citation.match(/e\d+/g) ?? []));
  const invented = [...cited].filter((id) => !checks.hasEvidence(id));
  if (invented.length === 0) return undefined;
  const ids = abridge(invented, 5, (id) => `[${clip(id, 20)}]`).join(', ');
  return `The answer cites evidence that does not exist: ${ids}. Keep ids out of your answer.`;
}
