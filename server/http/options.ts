import { DetentError, type Logger, type Token } from 'detent';
import { z } from 'zod';
import { checked, name } from '../../actors/api/inputs.ts';

/** Who made a request. With a `tenant`, they see nothing of any other. */
export type Caller = Omit<Token, 'token'>;

/**
 * Says who made a request, or gives nothing to refuse it. It must not read the body.
 *
 * @example
 * const authenticate: Authenticate = async (request) => {
 *   const user = await users.fromCookie(request.headers.get('cookie'));
 *   return user && { name: user.email, scopes: ['read', 'approve'], tenant: user.shop };
 * };
 */
export type Authenticate = (
  request: Request,
) => Caller | null | undefined | Promise<Caller | null | undefined>;

/** Past one of these, the refusal names it and changes nothing. */
export interface AppLimits {
  /** One request's body. 4 MiB by default. */
  bodyBytes?: number;
  /** The body of a request that starts a run, and so may hold files. 64 MiB by default, or `bodyBytes` if that is given. */
  uploadBytes?: number;
  /** For each caller, in this process. 2,000 by default. */
  requestsPerSecond?: number;
  /** For all callers together. 5,000 by default. */
  openStreams?: number;
}

export type AppOptions = (
  | { tokens: readonly Token[]; authenticate?: undefined }
  | { authenticate: Authenticate; tokens?: undefined }
) & {
  /** The other origins whose pages may call the API, such as `https://app.example.com`. None by default. */
  allowedOrigins?: readonly string[];
  limits?: AppLimits;
  /** Gets a line for each request. Without one, only faults are reported, on stderr. */
  logger?: Logger;
};

export const scope = z.enum(['read', 'run', 'approve', 'signal', 'admin']);

export const caller = z.object({
  name,
  scopes: z.array(scope).readonly(),
  tenant: name.optional(),
  roles: z.array(z.string()).readonly().optional(),
});

// Strict, because a misspelt `tenant` would make a token that sees everything.
const token = z.strictObject({
  ...caller.shape,
  token: z.string().regex(/^[!-~]+$/, 'Must be printable ASCII without spaces, and not empty'),
});

const origin = z
  .string()
  .refine(
    (text) => /^[a-z][a-z\d+.-]*:\/\/[^\s/*A-Z]+$/.test(text),
    'Must be an origin such as https://app.example.com: lower case, with no path or wildcard',
  );

const MIB = 1024 * 1024;

const settings = z.strictObject({
  tokens: z
    .array(token)
    .refine((all) => new Set(all.map((one) => one.token)).size === all.length, 'Two have the same secret')
    .default([]),
  authenticate: z
    .custom<Authenticate>((value) => typeof value === 'function', 'Must be a function')
    .optional(),
  allowedOrigins: z.array(origin).default([]),
  limits: z
    .strictObject({
      bodyBytes: z.int().positive().optional(),
      uploadBytes: z.int().positive().optional(),
      requestsPerSecond: z.int().positive().default(2000),
      openStreams: z.int().positive().default(5000),
    })
    .prefault({})
    .transform(({ bodyBytes, uploadBytes, ...others }) => ({
      ...others,
      bodyBytes: bodyBytes ?? 4 * MIB,
      uploadBytes: uploadBytes ?? bodyBytes ?? 64 * MIB,
    })),
  logger: z
    .custom<Logger>(isLogger, 'Must have info, warn and error methods')
    .default({ info: () => {}, warn: report, error: report }),
});

export type Settings = z.infer<typeof settings>;

function isLogger(value: unknown): boolean {
  return ['info', 'warn', 'error'].every((level) => typeof Object(value)[level] === 'function');
}

function report(fields: Record<string, unknown>, message: string): void {
  console.error(`detent: ${message}`, fields);
}

export function settingsOf(options: AppOptions | undefined): Settings {
  const given = checked(settings, options ?? {}, 'options for createApp');
  if (given.tokens.length > 0 && given.authenticate) {
    throw new DetentError('invalid_input', 'createApp takes tokens or authenticate, not both. Remove one.');
  }
  if (given.tokens.length === 0 && !given.authenticate) {
    throw new DetentError(
      'invalid_input',
      'createApp has no way to authenticate. Give it { tokens: [{ token, name, scopes }] } or { authenticate }.',
    );
  }
  return given;
}
