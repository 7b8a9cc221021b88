import { defineConfig } from 'detent';
import { clerk, LEASE_MS } from './clerk.ts';
import { storeOf } from './store.ts';

// The worker's input closes if the process that started it dies.
process.stdin.on('end', () => process.exit()).resume();

export default defineConfig({
  agents: [clerk('ledger', process.env.PROVIDER_URL)],
  store: storeOf(process.env),
  concurrency: Number(process.env.CONCURRENCY),
  leaseMs: LEASE_MS,
});
