// What a browser is told that it may do.
import { DetentError } from 'detent';
import type { Context, MiddlewareHandler } from 'hono';
import { cors } from 'hono/cors';
import { secureHeaders } from 'hono/secure-headers';

const SELF = ["'self'"];
const NONE = ["'none'"];

export const securityHeaders: MiddlewareHandler = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    connectSrc: SELF,
    // An `img` cannot send a token, so the console fetches a file and shows it from a blob.
    imgSrc: [...SELF, 'blob:'],
    fontSrc: SELF,
    workerSrc: SELF,
    baseUri: NONE,
    formAction: NONE,
    frameAncestors: NONE,
  },
  xFrameOptions: 'DENY',
  // It would cut the console off from the Stately inspector's window.
  crossOriginOpenerPolicy: false,
  // That binds the whole domain, so it is for whoever ends TLS to decide.
  strictTransportSecurity: false,
});

/**
 * Refuses the pages of other origins, unless they are listed. CORS alone only hides the response: behind a
 * cookie, a foreign form could still cancel a run.
 */
export function originPolicy(allowedOrigins: string[]): MiddlewareHandler {
  const share = cors({
    origin: allowedOrigins,
    allowMethods: ['GET', 'POST', 'PATCH', 'DELETE'],
    exposeHeaders: ['Retry-After'],
    credentials: true,
    maxAge: 600,
  });
  return (c, next) => {
    const origin = c.req.header('origin');
    if (origin !== undefined && allowedOrigins.includes(origin)) return share(c, next);
    if (origin === undefined || isOwn(c, origin)) return next();
    throw new DetentError(
      'forbidden',
      `Pages of ${origin.slice(0, 200)} may not call this service. Add the origin to allowedOrigins.`,
    );
  };
}

/** The browser's word comes first, because a proxy may have changed the host and the scheme. */
function isOwn(c: Context, origin: string): boolean {
  const site = c.req.header('sec-fetch-site');
  if (site !== undefined) return site === 'same-origin';
  return URL.parse(origin)?.host === new URL(c.req.url).host;
}
