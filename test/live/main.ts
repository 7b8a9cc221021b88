// npm run test:live -- provider:model provider:model
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { languageModel } from 'detent';
import { useProxyFromEnv } from '../../server/cli/project/proxy.ts';
import { runSession } from './session.ts';

const [spec, nextSpec] = process.argv.slice(2);
if (!spec || !nextSpec) {
  console.error(
    'Name two models: npm run test:live -- anthropic:claude-sonnet-5-5 anthropic:claude-haiku-5-5',
  );
  process.exit(2);
}

useProxyFromEnv();
const folder = mkdtempSync(join(tmpdir(), 'detent-live-'));
try {
  const connection = { baseUrl: process.env.DETENT_BASE_URL, apiKey: process.env.DETENT_API_KEY };
  await runSession({
    model: languageModel(spec, connection),
    nextModel: languageModel(nextSpec, connection),
    file: join(folder, 'live.db'),
    onStage: (stage) => console.log(`ok   ${stage}`),
  });
  console.log('No request was refused.');
} catch (error) {
  console.error(`FAIL ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true });
}
