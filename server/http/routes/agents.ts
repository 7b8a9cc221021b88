import { z } from 'zod';
import { callerOf } from '../callers.ts';
import * as schemas from '../schemas.ts';
import { accepts, gives, type Service } from '../service.ts';
import { confined } from '../tenancy.ts';

export function agentRoutes(service: Service): void {
  const { api, runtime } = service;

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/agents',
      access: 'read',
      operationId: 'listAgents',
      summary: 'List agents',
      responses: { 200: gives('The agents that this server knows', z.array(schemas.agent)) },
    }),
    (c) => c.json(runtime.agents()),
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/workflows',
      access: 'read',
      operationId: 'listWorkflows',
      summary: 'List workflows',
      responses: { 200: gives('The workflows that this server knows', z.array(schemas.workflow)) },
    }),
    (c) => c.json(runtime.workflows()),
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/agents/{name}/tools',
      access: 'read',
      operationId: 'listTools',
      summary: "List an agent's tools",
      request: { params: schemas.byName },
      responses: { 200: gives('The tools', z.array(schemas.tool)) },
    }),
    async (c) => c.json(await runtime.tools(c.req.valid('param').name)),
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/agents/{name}/guardrails',
      access: 'read',
      operationId: 'getGuardrails',
      summary: "Get an agent's shadow mode and budget",
      request: { params: schemas.byName, query: schemas.byTenant },
      responses: { 200: gives("The settings, and the tenant's use today", schemas.guardrails) },
    }),
    async (c) => {
      const owner = confined(callerOf(c), c.req.valid('query'));
      return c.json(await runtime.guardrails(c.req.valid('param').name, owner));
    },
  );

  api.openapi(
    service.route({
      method: 'patch',
      path: '/v1/agents/{name}/guardrails',
      access: 'admin',
      allTenants: true,
      operationId: 'setGuardrails',
      summary: "Change an agent's shadow mode or budget, for every worker and tenant",
      request: { params: schemas.byName, body: accepts(schemas.guardrailsPatch) },
      responses: { 200: gives('The settings now in force', schemas.guardrails) },
    }),
    async (c) => c.json(await runtime.setGuardrails(c.req.valid('param').name, c.req.valid('json'))),
  );
}
