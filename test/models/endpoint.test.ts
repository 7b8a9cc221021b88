import { expect, test } from 'vitest';
import { serve } from './support.ts';

const user = { role: 'user', content: 'Hi' };
const result = { role: 'tool', tool_call_id: 'a', content: '' };
const calling = (name: string, args: string) => ({
  role: 'assistant',
  tool_calls: [{ id: 'a', function: { name, arguments: args } }],
});
const call = calling('lookup', '{}');

test.for([
  ['a paired call', { messages: [user, call, result, call, result] }, 200],
  ['a last call with no result', { messages: [user, call] }, 400],
  ['a message between a call and its result', { messages: [user, call, user, result] }, 400],
  ['two results for a call', { messages: [user, call, result, result] }, 400],
  ['unparsable arguments', { messages: [user, calling('lookup', '{"id":'), result] }, 400],
  ['an illegal name in the history', { messages: [user, calling('orders.get', '{}'), result] }, 400],
  ['an illegal tool name', { messages: [user], tools: [{ function: { name: 'orders.get' } }] }, 400],
] as const)('the strict endpoint judges %s', async ([, body, status]) => {
  const { url, refusals } = await serve('compatible:m', () => 'Hello.');
  const response = await fetch(`${url}/chat/completions`, { method: 'POST', body: JSON.stringify(body) });
  expect([response.status, refusals.length]).toEqual([status, status === 400 ? 1 : 0]);
});
