import { defineTool, ToolError } from 'detent';
import { z } from 'zod';

export function reader(name, execute, more = {}) {
  return defineTool({ name, description: name, input: z.looseObject({}), readOnly: true, execute, ...more });
}

/** A tool of each tier, and a read that always fails. Those that write append to the ledger. */
export function shopTools(ledger) {
  return [
    defineTool({
      name: 'lookup',
      description: 'Look up an order',
      input: z.object({ order: z.string() }),
      readOnly: true,
      execute: ({ order }) => `Order ${order} is paid.`,
    }),
    defineTool({
      name: 'note',
      description: 'Add a note to the account',
      input: z.object({ text: z.string() }),
      tier: 'mid',
      preview: ({ text }) => `Would note ${text}`,
      execute: ({ text }) => ledger.append(`note ${text}`),
    }),
    defineTool({
      name: 'refund',
      description: 'Refund an amount',
      input: z.object({ usd: z.number() }),
      tier: 'high',
      spends: ({ usd }) => ({ usd }),
      execute: ({ usd }) => ledger.append(`refund ${usd}`),
    }),
    reader('broken', () => Promise.reject(new ToolError('The index is down.'))),
  ];
}

/** Gives a page of a book, of so many lines. */
export function pages(lines) {
  return reader(
    'page',
    ({ number }) => `Page ${number}.\n${'the quick brown fox jumps over the lazy dog\n'.repeat(lines)}`,
  );
}
