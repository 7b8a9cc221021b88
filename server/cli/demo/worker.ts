// A worker of `detent demo`, in a process of its own so that it can really be killed.
import '../warnings.ts';
import { createRuntime } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { demoAgent } from './agent.ts';

const LEASE_MS = 1000;
const [store = '', ledger = ''] = process.argv.slice(2);

/** The payment provider has paid, and its reply never comes. That leaves time to kill this process. */
function awaitConfirmation(): Promise<void> {
  process.send?.('paid');
  return new Promise(() => {});
}

process.on('disconnect', () => process.exit());
await createRuntime({
  agents: [demoAgent(ledger, awaitConfirmation)],
  store: sqliteStore(store),
  leaseMs: LEASE_MS,
});
