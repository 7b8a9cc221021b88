import type { Json } from '../types.ts';
import { type ReadOptions, readValue } from './reader.ts';

/** A reply that holds only JSON values. `problem` says why the value after `values` could not be read. */
export interface JsonReply {
  values: Json[];
  /** The values are in `<tool_call>` tags, which leaves no doubt that they are meant as calls. */
  isTagged: boolean;
  problem?: string;
  isCutOff?: boolean;
}

const WRAPPING = /[\s,]+|```+[\w-]*|<\/?tool_calls?>|<[|｜][^\s<>]{1,40}[|｜]>|\[TOOL_CALLS\]/y;
const VALUE_START = /\{|\[[\s[]*(?:\{|$)/y;
/** A tag or a fence that the end of the reply cut short. */
const CUT_WRAPPING = /^(?:<\/?[a-z_]*|`+)$/;

/** The reply without the `<think>` block that it may open with. */
export function withoutThinking(text: string): string {
  const reply = text.trim();
  if (!reply.startsWith('<think>')) return reply;
  const end = reply.indexOf('</think>');
  return end === -1 ? '' : reply.slice(end + '</think>'.length).trim();
}

/** The JSON values of a reply: bare, fenced or tagged. A reply with any prose in it gives `undefined`. */
export function readJsonReply(text: string, options: ReadOptions): JsonReply | undefined {
  const values: Json[] = [];
  let isTagged = false;
  let isInTag = false;
  for (let at = 0; at < text.length;) {
    const wrapping = matchAt(WRAPPING, text, at);
    if (wrapping) {
      if (wrapping.includes('tool_call>')) isInTag = !wrapping.startsWith('</');
      isTagged ||= wrapping.startsWith('<tool_call');
      at += wrapping.length;
    } else if (matchAt(VALUE_START, text, at)) {
      const reading = readValue(text, at, options);
      if (!reading.ok) return { values, isTagged, problem: reading.problem, isCutOff: reading.isCutOff };
      values.push(reading.value);
      at = reading.end;
    } else if (values.length > 0 && (text[at] === '}' || CUT_WRAPPING.test(text.slice(at)))) {
      return { values, isTagged, problem: `it has a stray "${text[at]}" at character ${at + 1}` };
    } else {
      const isMarkup = isInTag && (text[at] === '<' || text.endsWith('</tool_call>'));
      return isMarkup ? { values, isTagged, problem: 'the tags do not hold JSON' } : undefined;
    }
  }
  if (values.length > 0) return { values, isTagged };
  return isTagged ? { values, isTagged, problem: 'the tags are empty' } : undefined;
}

function matchAt(pattern: RegExp, text: string, at: number): string | undefined {
  pattern.lastIndex = at;
  return pattern.exec(text)?.[0];
}
