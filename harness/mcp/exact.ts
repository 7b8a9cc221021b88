// The MCP client reads each message with `JSON.parse`, which rounds a 64-bit id. So the transports first put
// quotes around each such integer in a result's structured content.
import type { FetchLike } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { parseKeepingDigits } from '../schemas/native.ts';

const reply = z.looseObject({ result: z.looseObject({ structuredContent: z.unknown().nonoptional() }) });
const EVENT_END = /\n\r?\n|\r\r/g;
const DATA_LINE = /(?<=^|\n)data:([^\n]*)\n/g;

/** Any other message is left as it is, since a bound in a tool's schema has to stay a number. */
export function withExactIntegers(message: string): string {
  if (!message.includes('"structuredContent"') || !/\d{16}/.test(message)) return message;
  try {
    return JSON.stringify(reply.parse(parseKeepingDigits(message)));
  } catch {
    return message;
  }
}

/** `fetch`, with `withExactIntegers` applied to a JSON body and to each event of a stream. */
export const fetchExactly: FetchLike = async (url, init) => {
  const response = await fetch(url, init);
  if (response.status !== 200 || !response.body) return response;
  const isStream = /text\/event-stream/i.test(response.headers.get('content-type') ?? '');
  let pending = '';
  const rewrite = new TransformStream<string, string>({
    transform(text, output) {
      // Only the new text is searched, with the two characters before it, in which an event's end may begin.
      const searched = pending.slice(-2) + text;
      pending += text;
      if (!isStream || searched.search(EVENT_END) < 0) return;
      let from = 0;
      for (const { index, 0: end } of pending.matchAll(EVENT_END)) {
        output.enqueue(exactEvent(pending.slice(from, (from = index + end.length))));
      }
      pending = pending.slice(from);
    },
    flush: (output) => output.enqueue(isStream ? pending : withExactIntegers(pending)),
  });
  const body = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(rewrite);
  return new Response(body.pipeThrough(new TextEncoderStream()), { headers: response.headers });
};

function exactEvent(event: string): string {
  const data = Array.from(event.matchAll(DATA_LINE), ([, line]) => line).join('\n');
  const exact = withExactIntegers(data);
  return exact === data ? event : `data: ${exact}\n${event.replaceAll(DATA_LINE, '')}`;
}
