import { accessSync, constants, realpathSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { isWithin } from './paths.ts';

/**
 * Finds a program that Detent itself runs. Under `npm start`, PATH begins inside the workspace,
 * where a model could leave its own `git` or `bwrap`, so nothing from there is taken.
 */
export function hostProgram(name: string, root: string): string | undefined {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, name))
    .find((path) => isRunnable(path) && !comesFrom(root, path));
}

function comesFrom(root: string, path: string): boolean {
  return [realpathSync(join(path, '..')), realpathSync(path)].some((real) => isWithin(root, real));
}

function isRunnable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
