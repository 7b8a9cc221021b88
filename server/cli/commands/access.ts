// Who may use the port that `serve` or `worker` opens.
import { randomUUID } from 'node:crypto';
import type { Token } from 'detent';
import { type AppOptions, scope, settingsOf } from '../../http/options.ts';
import { misuse, reasonOf } from '../misuse.ts';
import { type Project, variable } from '../project/project.ts';
import { keptToken } from '../project/state-folder.ts';

/** The token of whoever runs the server. It has every scope. */
export interface OwnerToken {
  token: string;
  file?: string;
}

export function accessOf({ config }: Project, token: string | undefined): AppOptions {
  const own: Token[] = token ? [{ token, name: 'owner', scopes: scope.options }] : [];
  return { tokens: [...(config?.tokens ?? []), ...own], allowedOrigins: config?.allowedOrigins };
}

/** `createApp` would refuse the same, but only once the store was open and its runs were under way. */
export function checkAccess(project: Project): void {
  const token = variable('DETENT_TOKEN') ?? randomUUID();
  if (/[^!-~]/.test(token)) {
    throw misuse('DETENT_TOKEN has to fit in a header. Use printable ASCII with no spaces, or unset it.');
  }
  try {
    settingsOf(accessOf(project, token));
  } catch (error) {
    throw misuse(`The config's tokens or allowedOrigins cannot be used. ${reasonOf(error)}.`);
  }
}

/** A config that names its tokens gets none that it did not ask for. */
export function ownerToken({ config, stateFolder }: Project): OwnerToken | undefined {
  const token = variable('DETENT_TOKEN');
  if (token) return { token };
  return config?.tokens?.length ? undefined : keptToken(stateFolder);
}
