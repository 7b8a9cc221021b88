import { expect, test } from 'vitest';
import { EMPTY_JOURNAL, withEvents } from '../../server/console/runs/journal.ts';

const delta = (text, offset) => ({ type: 'text.delta', text, offset });
const draftAfter = (...events) => withEvents(EMPTY_JOURNAL, events).drafts['text.delta']?.text;

test('pieces join up, and offset 0 begins the reply afresh', () => {
  expect(draftAfter(delta('One ', 0), delta('two', 4))).toBe('One two');
  expect(draftAfter(delta('One ', 0), delta('Another', 0))).toBe('Another');
});

test('a gap is shown, not closed', () => {
  expect(draftAfter(delta('late', 9), delta('r', 13))).toBe('… later');
  expect(draftAfter(delta('One', 0), delta('four', 14))).toBe('One … four');
  expect(draftAfter(delta('An earlier reply', 0), delta('new', 2))).toBe('… new');
});

test("a draft outlasts a person's steer, but not the end of its reply", () => {
  expect(draftAfter(delta('One', 0), { id: 1, type: 'message', role: 'user' })).toBe('One');
  for (const type of ['retry', 'call.decided', 'run.paused', 'run.ended']) {
    expect(draftAfter(delta('One', 0), { id: 1, type })).toBeUndefined();
  }
});
