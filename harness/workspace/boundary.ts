import { readdirSync } from 'node:fs';
import { join, relative, resolve, sep } from 'node:path';
import { ToolError } from '../../guardrails/errors.ts';
import { belongsToGit } from './git.ts';
import { bothEnds, isWithin, landingOf, realFolder, refusal } from './paths.ts';

// Without regard to case, because macOS and Windows open `.ENV` as `.env`.
const HIDDEN_NAME = /^(\.detent|detent\.config\..*|\.env(\..*)?)$/is;
const EXAMPLE_NAME = /^\.env.*\.(example|sample|template|dist)$/i;
const SQLITE_SUFFIXES = ['', '-wal', '-shm', '-journal'];

/** A place in the workspace: where it really is, and what the model calls it. */
export interface Place {
  real: string;
  name: string;
}

/** Decides which paths a model may reach. Every tool, and the sandbox, asks here. */
export class Boundary {
  readonly root: string;
  readonly #given: string;
  readonly #named: string[];

  constructor(dir: string, hidden: readonly string[] = []) {
    this.root = realFolder(dir);
    this.#given = resolve(dir);
    this.#named = hidden.map((path) => resolve(this.root, path));
  }

  /** What is hidden wherever it lies: the caller's paths, and what a link such as `.env` leads to. */
  hiddenPaths(): string[] {
    const named = this.#named.flatMap(bothEnds);
    const companions = named.flatMap((path) => SQLITE_SUFFIXES.map((suffix) => path + suffix));
    const linked = readdirSync(this.root)
      .filter(isHiddenName)
      .flatMap((name) => bothEnds(join(this.root, name)));
    return [...new Set([...companions, ...linked])];
  }

  /** A test for paths in the workspace. Links change, so take a new one for each call. */
  hiddenTest(): (path: string) => boolean {
    const hidden = this.hiddenPaths().map((path) => path.toLowerCase());
    return (path) => {
      const folded = path.toLowerCase();
      return hidden.some((one) => isWithin(one, folded)) || this.nameOf(path).split('/').some(isHiddenName);
    };
  }

  nameOf(path: string): string {
    return relative(this.root, path).split(sep).join('/') || '.';
  }

  forReading(path: string): Place {
    try {
      return this.#locate(path);
    } catch (error) {
      throw refusal(path, error);
    }
  }

  async forWriting(path: string): Promise<Place> {
    const place = this.forReading(path);
    const spellings = new Set([place.real, join(this.root, place.name)]);
    for (const spelling of spellings) {
      if (await belongsToGit(this.root, spelling)) {
        throw new ToolError(`${path} is git's own file, hook or config. Ask the user to change it.`);
      }
    }
    return place;
  }

  #locate(path: string): Place {
    if (path.includes('\0')) throw new ToolError('A path cannot hold a NUL character.');
    const asked = resolve(this.root, path);
    const isAlias = !isWithin(this.root, asked) && isWithin(this.#given, asked);
    const written = isAlias ? join(this.root, relative(this.#given, asked)) : asked;
    const isHidden = this.hiddenTest();
    const check = (spelling: string): string => {
      if (!isWithin(this.root, spelling)) {
        throw new ToolError(`${path} is outside the workspace. Use a path below ${this.root}.`);
      }
      if (isHidden(spelling)) {
        throw new ToolError(`${path} is out of reach: it is kept for secrets or for Detent itself.`);
      }
      return spelling;
    };
    return { name: this.nameOf(check(written)), real: check(landingOf(written)) };
  }
}

export function isHiddenName(name: string): boolean {
  return HIDDEN_NAME.test(name) && !EXAMPLE_NAME.test(name);
}
