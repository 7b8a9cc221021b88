import { type Agent, defineAgent } from 'detent';
import { scriptedModel } from 'detent/testing';
import { script } from './script.ts';
import { shopTools } from './tools.ts';

/** Only the model is scripted. */
export function demoAgent(ledger: string, afterPaying?: () => Promise<void>): Agent {
  return defineAgent({
    name: 'demo',
    model: { ...scriptedModel(script), modelId: 'scripted-demo' },
    instructions: 'You handle refunds for a small shop.',
    tools: Object.values(shopTools(ledger, afterPaying)),
    budget: { amounts: { usd: 1000 } },
  });
}
