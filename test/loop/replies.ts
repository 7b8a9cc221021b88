// What a scripted model can reply.
export const call = (tool, input: unknown = {}) => ({ calls: [{ tool, input }] });
export const together = (...replies) => ({ calls: replies.flatMap(({ calls }) => calls) });
export const lookup = (order = '7') => call('lookup', { order });
export const note = (text = 'a') => call('note', { text });
export const refund = (usd = 10) => call('refund', { usd });
export const reflect = (answer?) =>
  call('reflect', { conclusion: 'It worked.', sideEffects: [], confidence: 0.9, answer });
export const plan = (goals, answer?) => call('plan', { goals, answer });
export const goal = (id, status, more = {}) => ({ id, text: `Goal ${id}`, status, ...more });
export const refusal = (status, message, headers = {}) => ({ status, body: { error: { message } }, headers });
