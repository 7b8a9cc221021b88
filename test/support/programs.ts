import { accessSync, constants, existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';

function isExecutable(path: string) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The path of a program that a suite needs. When it is missing the suite is skipped loudly; under CI it fails. */
export function findProgram(name: string, aptPackage = name) {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const path = folders.map((folder) => join(folder, name)).find(isExecutable);
  if (path) return path;
  const problem = `${name} is not installed. Run: sudo apt-get install ${aptPackage}`;
  if (process.env.CI) throw new Error(problem);
  process.stderr.write(`SKIPPED: ${problem}\n`);
  return undefined;
}

/** A folder of the public corpus, which is kept outside the repository. */
export function findCorpus(folder: string) {
  const path = resolve(import.meta.dirname, '../..', process.env.DETENT_CORPUS ?? '../shared/corpus', folder);
  if (existsSync(path)) return path;
  process.stderr.write(`SKIPPED: there is no corpus at ${path}. Set DETENT_CORPUS.\n`);
  return undefined;
}
