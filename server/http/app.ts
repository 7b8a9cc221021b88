import { OpenAPIHono } from '@hono/zod-openapi';
import { DetentError, type Runtime } from 'detent';
import type { Context, Env, Hono } from 'hono';
import { aguiRoute } from '../agui/route.ts';
import { chatRoutes } from '../chat/route.ts';
import { ownPackage } from '../package.ts';
import { consoleFiles } from './console.ts';
import { type AppOptions, settingsOf } from './options.ts';
import { misfit, problemOf, problemResponse } from './problems.ts';
import { agentRoutes } from './routes/agents.ts';
import { chartRoutes } from './routes/charts.ts';
import { eventRoutes } from './routes/events.ts';
import { operationRoutes } from './routes/operations.ts';
import { pluginRoutes } from './routes/plugins.ts';
import { requestRoutes } from './routes/requests.ts';
import { runRoutes } from './routes/runs.ts';
import { scheduleRoutes } from './routes/schedules.ts';
import { sessionRoutes } from './routes/sessions.ts';
import { signalRoutes } from './routes/signals.ts';
import { Service } from './service.ts';

/** What logs and metrics show for a request whose client left before the response. */
const HUNG_UP = 499;

/**
 * The HTTP API and the console, as a Hono app. Serve it, or mount it in your own.
 *
 * @example
 * const app = createApp(runtime, { tokens: [{ token: secret, name: 'ops', scopes: ['read', 'approve'] }] });
 * serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 4747 });
 * // or: site.route('/agents', app);
 */
export function createApp(runtime: Runtime, options: AppOptions): Hono<Env> {
  if (typeof runtime?.start !== 'function') {
    throw new DetentError('invalid_input', 'createApp needs a runtime. Give it `await createRuntime(…)`.');
  }
  const settings = settingsOf(options);
  const api = new OpenAPIHono({
    defaultHook: (result) => {
      if (!result.success) throw misfit(result.target, result.error);
    },
  });
  const service = new Service(api, runtime, settings);

  runRoutes(service);
  requestRoutes(service);
  signalRoutes(service);
  eventRoutes(service);
  sessionRoutes(service);
  agentRoutes(service);
  aguiRoute(service);
  chatRoutes(service);
  scheduleRoutes(service);
  pluginRoutes(service);
  chartRoutes(service);
  operationRoutes(service);

  // A host app ignores `notFound`, so the API answers for its own paths. CORS preflights end here too.
  api.on('ALL', ['/v1/*'], ...service.checks('unmatched', { access: 'caller' }), (c) => {
    throw noRoute(c);
  });
  api.get('/*', consoleFiles(ownPackage().consoleFolder));
  api.notFound((c) => problemResponse(problemOf(noRoute(c), settings.logger)));
  api.onError((error, c) => {
    if (c.req.raw.signal.aborted) return new Response(null, { status: HUNG_UP });
    const response = problemResponse(problemOf(error, settings.logger));
    return c.newResponse(response.body, response);
  });
  return api;
}

function noRoute({ req }: Context): DetentError {
  const route = `${req.method} ${req.path.slice(0, 200)}`;
  return new DetentError('not_found', `There is no route ${route}. openapi.json lists those there are.`);
}
