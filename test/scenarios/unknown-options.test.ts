import { expect, test } from 'vitest';
import { openDesk } from './fixtures/desk.ts';

test('a misspelt tenant is refused, where it would show every tenant', async () => {
  const runtime = await openDesk().deploy({});
  expect(() => runtime.feed({ tenantId: 'south' })).toThrow('Rename it to tenant');
  await expect(runtime.guardrails('desk', { tennant: 'south' })).rejects.toThrow('Rename it to tenant');
});
