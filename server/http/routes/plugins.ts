import { z } from 'zod';
import * as schemas from '../schemas.ts';
import { gives, type Service } from '../service.ts';

const COMMANDS = [
  ['reload', 'Load a plugin afresh, in this process'],
  ['unload', 'Unload a plugin, in this process'],
] as const;

export function pluginRoutes(service: Service): void {
  const { api, runtime } = service;

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/plugins',
      access: 'read',
      operationId: 'listPlugins',
      summary: 'List the plugins of this process',
      responses: { 200: gives('The plugins', z.array(schemas.plugin)) },
    }),
    (c) => c.json(runtime.plugins.list()),
  );

  for (const [command, summary] of COMMANDS) {
    api.openapi(
      service.route({
        method: 'post',
        path: `/v1/plugins/{name}/${command}`,
        access: 'admin',
        allTenants: true,
        operationId: `${command}Plugin`,
        summary,
        request: { params: schemas.byName },
        responses: { 200: gives('The plugin', schemas.plugin) },
      }),
      async (c) => c.json(await runtime.plugins[command](c.req.valid('param').name)),
    );
  }
}
