// The variables that editors and other MCP clients fill in, within the values of an `mcpServers` file.
import { homedir } from 'node:os';
import { basename, dirname, resolve, sep } from 'node:path';
import { DetentError } from '../../guardrails/errors.ts';

/** `${…}`, `$NAME`, and forms that are only recognised: `%NAME%`, `{env:NAME}`, `{file:path}` and `{{…}}`. */
const REFERENCE = /\$\{([^}]*)\}|\$([A-Za-z]\w*)|%[A-Z_]\w{2,}%|\{(?:env|file):[^}]+\}|\{\{[^}]+\}\}/g;
/** `NAME`, `env:NAME` and `NAME:-fallback`. */
const ENVIRONMENT_VARIABLE = /^(?:env:)?(\w+)(?::-(.*))?$/s;
/** What an editor fills in from its own state, or by asking. */
const EDITOR_STATE = /^(input|config|command|workspaceFolder):/;
const DETENT_SECRETS = ['DETENT_TOKEN', 'DETENT_API_KEY'];

/** Fills in the variables of one entry, and notes each one that it has to leave as text. */
export class Variables {
  readonly warnings = new Set<string>();
  readonly #folders: Map<string, string>;

  constructor(file: string) {
    const folder = dirname(resolve(file));
    // Editors keep the file in a folder of their own, such as `.vscode`, at the top of the project.
    const project = basename(folder).startsWith('.') ? dirname(folder) : folder;
    this.#folders = new Map([
      ['workspaceFolder', project],
      ['workspaceRoot', project],
      ['workspaceFolderBasename', basename(project)],
      ['userHome', homedir()],
      ['pathSeparator', sep],
      ['/', sep],
    ]);
  }

  /** Also reads a number or a boolean as the text that it was meant to be. */
  expand(value: unknown, where: string, isArgument = false): unknown {
    if (typeof value === 'string') return this.#fill(value, where, isArgument);
    if (typeof value === 'number' || typeof value === 'boolean') return String(value);
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map((item, index) => this.expand(item, `${where}.${index}`, true));
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, this.expand(item, `${where}.${key}`)]),
    );
  }

  #fill(text: string, where: string, isArgument: boolean): string {
    return text.replace(REFERENCE, (written, braced: string | undefined, bare: string | undefined) => {
      // An argument may be a script, whose `$NAME` is for its shell to fill in.
      const value = braced
        ? this.#braced(braced, where)
        : bare && !isArgument
          ? variable(bare, where)
          : undefined;
      // The text is not quoted, since it may be part of a password.
      if (value === undefined)
        this.warnings.add(`${where}: a variable is left as text. Set it, and write \${NAME}`);
      return value ?? written;
    });
  }

  #braced(inside: string, where: string): string | undefined {
    const [, name, fallback] = ENVIRONMENT_VARIABLE.exec(inside) ?? [];
    const folder = this.#folders.get(inside);
    if (folder !== undefined) return folder;
    if (name === undefined) {
      if (!EDITOR_STATE.test(inside)) return undefined;
      const remedy = 'Write the value, or ${NAME} for an environment variable';
      throw new DetentError(
        'invalid_input',
        `${where}: only an editor can fill in \${${inside}}. ${remedy}.`,
      );
    }
    const set = variable(name, where);
    const value = set || (fallback ?? set);
    if (value !== undefined) return value;
    throw new DetentError(
      'invalid_input',
      `${where}: ${name} is not set. Set it, or write \${${name}:-fallback}.`,
    );
  }
}

function variable(name: string, where: string): string | undefined {
  if (!DETENT_SECRETS.includes(name)) return Object.hasOwn(process.env, name) ? process.env[name] : undefined;
  throw new DetentError('invalid_input', `${where}: ${name} is Detent's own. Give the server its own key.`);
}
