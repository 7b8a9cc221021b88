import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const read = (name: string) => readFileSync(join(import.meta.dirname, '../released', name), 'utf8');

/** The API of the release. These are not snapshots, so `npm run update` cannot rewrite them. */
export const released = {
  library: read('library.txt'),
  routes: read('routes.txt'),
  commands: JSON.parse(read('commands.json')),
};
