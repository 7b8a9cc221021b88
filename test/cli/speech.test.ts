import { expect, test } from 'vitest';
import { Speech } from '../../server/cli/terminal/speech.ts';

/** A delta is its offset and text, and a message is its text. Deltas are dated by `at`, or else in order. */
function printedFor(...events: (string | [offset: number, text: string, at?: string])[]) {
  let printed = '';
  const speech = new Speech({
    stream: (text) => (printed += text),
    lines: () => (printed += '<withdrawn>'),
    settle: () => (printed += '|'),
  });
  for (const [index, event] of events.entries()) {
    if (typeof event === 'string') speech.message({ text: event, at: String(index + 1) });
    else speech.delta({ offset: event[0], text: event[1], at: event[2] ?? String(index + 1) });
  }
  return printed;
}

test.each([
  ['every delta arrives', printedFor([0, 'One '], [4, 'two'], 'One two')],
  ['no delta arrives', printedFor('One two')],
  ['the first is missed', printedFor([4, 'two'], 'One two')],
  ['one in the middle is missed', printedFor([0, 'On'], [4, 'two'], 'One two')],
  ['they come after the message', printedFor('One two', [0, 'One ', '0'], [4, 'two', '0'])],
  ['the message is trimmed', printedFor([0, '\nOne two'], [8, '\r\n'], 'One two')],
])('a message is printed once when %s', (_, printed) => {
  expect(printed).toBe('One two|');
});

test('a draft that is replaced is marked, and the message is printed whole', () => {
  expect(printedFor([0, 'Done'], [0, 'Not '], 'Not yet')).toBe('Done<withdrawn>Not yet|');
  expect(printedFor([0, 'Done'], 'Not yet')).toBe('Done<withdrawn>Not yet|');
});
