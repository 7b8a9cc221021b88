import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { z } from 'zod';

/** Asks for the package by name, which works from the sources and from dist/ alike. */
export function ownPackage(): { version: string; consoleFolder?: string } {
  try {
    const require = createRequire(import.meta.url);
    const manifest = require.resolve('detent/package.json');
    const { version } = z.object({ version: z.string() }).parse(require(manifest));
    return { version, consoleFolder: join(dirname(manifest), 'dist', 'console') };
  } catch {
    // Bundled into another program, which left the package's files behind.
    return { version: 'unknown' };
  }
}
