// A worker for a test to kill. Its arguments are the model's base URL and the SQLite file.
import { createRuntime, defineAgent, languageModel } from 'detent';
import { sqliteStore } from 'detent/sqlite';
import { pages } from './shop.ts';

const [baseUrl, path] = process.argv.slice(2);
const model = languageModel('compatible:test', { baseUrl });
const agents = [defineAgent({ name: 'shop', model, tools: [pages(40)], limits: { contextTokens: 8000 } })];
await createRuntime({ agents, store: sqliteStore(path), leaseMs: 1000 });
