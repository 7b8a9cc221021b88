import { defineConfig } from 'detent';
import { clerk, LEASE_MS } from './clerk.ts';

// The worker's input closes if the process that started it dies.
process.stdin.on('end', () => process.exit()).resume();

export default defineConfig({ agents: [clerk('ledger')], leaseMs: LEASE_MS });
