// Makes `import … from 'detent'` load a copy of the release. Every later import in the process is affected.
import { registerHooks } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

export const RELEASE_COMMIT = 'a2eb178bd9636be33f3c26944844c9ec9df74675';

export function useRelease(folder: string) {
  const parentURL = pathToFileURL(join(folder, 'package.json')).href;
  registerHooks({
    resolve: (specifier, context, next) =>
      /^detent(\/|$)/.test(specifier)
        ? next(specifier, { ...context, parentURL, conditions: ['detent-source', ...context.conditions] })
        : next(specifier, context),
  });
}
