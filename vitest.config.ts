import { defineConfig } from 'vitest/config';

export default defineConfig({
  // `import … from 'detent'` resolves to the sources, so the tests need no build.
  ssr: { resolve: { conditions: ['detent-source', 'node'] } },
  test: {
    include: ['test/**/*.test.ts', 'model-based-tests/**/*.test.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    expect: { poll: { timeout: 20_000, interval: 20 } },
  },
});
