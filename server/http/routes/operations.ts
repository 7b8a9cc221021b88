import { DetentError } from 'detent';
import { basePath } from 'hono/route';
import { z } from 'zod';
import { ownPackage } from '../../package.ts';
import { callerOf } from '../callers.ts';
import * as schemas from '../schemas.ts';
import { gives, type Service } from '../service.ts';

export function operationRoutes(service: Service): void {
  const { api, runtime, metrics, settings } = service;

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/me',
      access: 'caller',
      operationId: 'getCaller',
      summary: 'Say whose token this is',
      responses: { 200: gives('The caller', schemas.caller) },
    }),
    (c) => c.json(callerOf(c)),
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/metrics',
      access: 'read',
      allTenants: true,
      operationId: 'getMetrics',
      summary: 'Get the metrics of this process',
      responses: {
        200: { description: 'For Prometheus', content: { 'text/plain': { schema: z.string() } } },
      },
    }),
    async (c) => {
      const { contentType, text } = await metrics.scrape();
      return c.text(text, 200, { 'content-type': contentType });
    },
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/healthz',
      access: 'anyone',
      operationId: 'getHealth',
      summary: 'Check that the store answers',
      responses: { 200: gives('It does', z.object({ ok: z.literal(true) })) },
    }),
    async (c) => {
      const { ok, store, error } = await runtime.diagnostics.health();
      if (ok) return c.json({ ok });
      // Anyone may ask, and the cause can name a host or a path.
      settings.logger.warn({ store, error }, 'The health check failed');
      throw new DetentError(
        'store_unavailable',
        "The store does not answer. The server's log has the cause.",
      );
    },
  );

  api.openAPIRegistry.registerComponent('securitySchemes', 'bearer', { type: 'http', scheme: 'bearer' });
  let document: object | undefined;
  api.openapi(
    service.route({
      method: 'get',
      path: '/openapi.json',
      access: 'anyone',
      operationId: 'getOpenApi',
      summary: 'Get this document',
      responses: { 200: gives('OpenAPI 3.1', z.looseObject({})) },
    }),
    (c) => {
      const info = { title: 'Detent', version: ownPackage().version };
      document ??= api.getOpenAPI31Document({ openapi: '3.1.0', info });
      return c.json({ ...document, servers: [{ url: basePath(c) }] });
    },
  );
}
