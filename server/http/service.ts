// What every route is made from: the checks before its handler, and its entry in the OpenAPI document.
import type { OpenAPIHono, RouteConfig } from '@hono/zod-openapi';
import type { Runtime } from 'detent';
import type { Context, MiddlewareHandler } from 'hono';
import { baseRoutePath } from 'hono/route';
import type { z } from 'zod';
import type { TokenScope } from '../../actors/api/config.ts';
import { originPolicy, securityHeaders } from './browsers.ts';
import { identifier, knownCaller, requireScope } from './callers.ts';
import { boundedBody, noBody, rateLimiter, someBody } from './limits.ts';
import { Metrics } from './metrics.ts';
import type { Caller, Settings } from './options.ts';
import { problem } from './schemas.ts';
import { Streams } from './streams.ts';
import { requireAllTenants } from './tenancy.ts';

/** `anyone` needs no token, `caller` needs one with any scopes, and a list needs any one of its scopes. */
type Access = TokenScope | readonly TokenScope[] | 'caller' | 'anyone';

interface Rules {
  access: Access;
  /** It reads or changes what all tenants share, so a caller who is bound to one is refused. */
  allTenants?: true;
}

type Described = RouteConfig &
  Rules & {
    operationId: string;
    summary: string;
    /** Its body may be as large as `limits.uploadBytes`. */
    takesFiles?: true;
  };

const PROBLEM = { description: 'A problem', content: { 'application/problem+json': { schema: problem } } };

export class Service {
  readonly api: OpenAPIHono;
  readonly runtime: Runtime;
  readonly settings: Settings;
  readonly streams: Streams;
  readonly metrics: Metrics;
  readonly #identify: (c: Context) => Promise<Caller>;
  readonly #count: (caller: Caller) => void;

  constructor(api: OpenAPIHono, runtime: Runtime, settings: Settings) {
    this.api = api;
    this.runtime = runtime;
    this.settings = settings;
    this.streams = new Streams(settings.limits.openStreams, settings.logger);
    this.metrics = new Metrics(runtime, this.streams);
    this.#identify = identifier(settings);
    this.#count = rateLimiter(settings.limits.requestsPerSecond);
  }

  /**
   * Completes a route. It cannot be declared without saying who may call it, and it carries its own
   * middleware, so none of that reaches the routes of an app that this one is mounted in.
   */
  route<const Route extends Described>(route: Route): Route {
    const { access, allTenants, takesFiles, ...config } = route;
    const middleware = this.checks(`${route.method.toUpperCase()} ${route.path}`, { access, allTenants });
    if (route.request?.params) middleware.push(ownParameters(route.path));
    if (route.method !== 'get') {
      middleware.push(boundedBody(this.settings.limits, takesFiles), route.request?.body ? someBody : noBody);
    }

    const alternatives = [access].flat().map((scope) => ({ bearer: scope === 'caller' ? [] : [scope] }));
    const completed: RouteConfig = {
      ...config,
      middleware,
      security: access === 'anyone' ? [] : alternatives,
      responses: { ...route.responses, '4XX': PROBLEM, '5XX': PROBLEM },
    };
    // The handler's types come from the route as it was declared. Problems are thrown, never returned.
    return completed as Route;
  }

  /** What a request passes before its input is looked at. `label` names the route in logs and metrics. */
  checks(label: string, rules: Rules): MiddlewareHandler[] {
    const origins = originPolicy(this.settings.allowedOrigins);
    return [this.#record(label), securityHeaders, origins, this.#admit(rules)];
  }

  #admit({ access, allTenants }: Rules): MiddlewareHandler {
    return async (c, next) => {
      c.header('cache-control', 'no-store');
      if (access === 'anyone') return next();
      const caller = await this.#identify(c);
      this.#count(caller);
      if (access !== 'caller') requireScope(caller, ...[access].flat());
      if (allTenants) requireAllTenants(caller);
      return next();
    };
  }

  #record(route: string): MiddlewareHandler {
    return async (c, next) => {
      const startedAt = performance.now();
      await next();
      const durationMs = Math.round((performance.now() - startedAt) * 10) / 10;
      const { status } = c.res;
      const caller = knownCaller(c);
      this.metrics.request(route, status, durationMs);
      // No query, header or body, and the path only of a request that fitted a route: any could hold a secret.
      const path = status < 400 ? c.req.path : undefined;
      const fields = { route, path, status, durationMs, caller: caller?.name, tenant: caller?.tenant };
      this.settings.logger.info(fields, 'request');
    };
  }
}

/** Of two parameters with one name, Hono may give the prefix's, and the route would act on the wrong thing. */
function ownParameters(path: string): MiddlewareHandler {
  return (c, next) => {
    const prefix = baseRoutePath(c);
    const shared = prefix.match(/(?<=\/:)[^/{?]+/g)?.find((name) => path.includes(`{${name}}`));
    if (shared === undefined) return next();
    throw new Error(
      `The app is mounted at ${prefix}, which clashes with ${path}. Rename ":${shared}" there.`,
    );
  };
}

type JsonContent<Schema> = { content: { 'application/json': { schema: Schema } } };

export function accepts<Schema extends z.ZodType>(schema: Schema): JsonContent<Schema> & { required: true } {
  return { required: true, content: { 'application/json': { schema } } };
}

export function gives<Schema extends z.ZodType>(
  description: string,
  schema: Schema,
): JsonContent<Schema> & { description: string } {
  return { description, content: { 'application/json': { schema } } };
}

export function streamOf(description: string): {
  description: string;
  content: { 'text/event-stream': { schema: { type: 'string' } } };
} {
  return { description, content: { 'text/event-stream': { schema: { type: 'string' } } } };
}
