import { sse } from '../support/endpoint.ts';

/** An Anthropic Messages stream. Each block is its start followed by its deltas. */
export function anthropicStream(blocks: object[][], stopReason?: string) {
  const content = blocks.flatMap(([start, ...deltas], index) => [
    { type: 'content_block_start', index, content_block: start },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ]);
  const end = [
    { type: 'message_delta', delta: { stop_reason: stopReason }, usage: { output_tokens: 9 } },
    { type: 'message_stop' },
  ];
  const start = { type: 'message_start', message: { id: 'msg_1', usage: { input_tokens: 12 } } };
  return { raw: sse(start, ...content, ...(stopReason ? end : [])) };
}

export function anthropicCall(...pieces: string[]) {
  const deltas = pieces.map((piece) => ({ type: 'input_json_delta', partial_json: piece }));
  return [{ type: 'tool_use', id: 'toolu_1', name: 'lookup', input: {} }, ...deltas];
}

/** A Gemini stream with one part in each chunk. */
export function googleStream(parts: object[], finishReason?: string) {
  const content = parts.map((part) => ({ candidates: [{ content: { role: 'model', parts: [part] } }] }));
  const usageMetadata = { promptTokenCount: 12, candidatesTokenCount: 9 };
  return { raw: sse(...content, { candidates: [{ finishReason }], usageMetadata }) };
}

/** An OpenAI Responses stream. */
export function responsesStream(events: object[], ending?: 'completed' | 'incomplete') {
  const start = { type: 'response.created', response: { id: 'resp_1', created_at: 1, model: 'gpt-5' } };
  const response = {
    usage: { input_tokens: 12, output_tokens: 9 },
    incomplete_details: ending === 'incomplete' ? { reason: 'max_output_tokens' } : null,
  };
  return { raw: sse(start, ...events, ...(ending ? [{ type: `response.${ending}`, response }] : [])) };
}

/** The last event is the one that closes the call. */
export function responsesCall(...pieces: string[]) {
  const item = { type: 'function_call', id: 'fc_1', call_id: 'call_1', name: 'lookup', arguments: '' };
  const done = { ...item, arguments: pieces.join(''), status: 'completed' };
  const delta = { type: 'response.function_call_arguments.delta', item_id: 'fc_1', output_index: 1 };
  return [
    { type: 'response.output_item.added', output_index: 1, item },
    ...pieces.map((piece) => ({ ...delta, delta: piece })),
    { type: 'response.output_item.done', output_index: 1, item: done },
  ];
}
