import { z } from 'zod';
import { jsonPieces } from '../../json-pieces.ts';
import { callerOf } from '../callers.ts';
import * as schemas from '../schemas.ts';
import { accepts, gives, type Service } from '../service.ts';
import { confined, visibleSession } from '../tenancy.ts';

export function sessionRoutes(service: Service): void {
  const { api, runtime } = service;

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/sessions',
      access: 'read',
      operationId: 'listSessions',
      summary: 'List sessions',
      request: { query: schemas.sessionQuery },
      responses: { 200: gives('A page of sessions, newest first', schemas.sessionPage) },
    }),
    async (c) => c.json(await runtime.sessions.list(confined(callerOf(c), c.req.valid('query')))),
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/sessions/{id}',
      access: 'read',
      operationId: 'getSession',
      summary: 'Get a session',
      request: { params: schemas.byId },
      responses: { 200: gives('The session', schemas.session) },
    }),
    async (c) => c.json(await visibleSession(runtime, callerOf(c), c.req.valid('param').id)),
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/sessions/{id}/messages',
      access: 'read',
      operationId: 'listMessages',
      summary: "List a session's messages",
      request: { params: schemas.byId },
      responses: { 200: gives('The messages, oldest first', z.array(schemas.message)) },
    }),
    async (c) => {
      const session = await visibleSession(runtime, callerOf(c), c.req.valid('param').id);
      return c.json(await runtime.sessions.messages(session.id));
    },
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/sessions/{id}/files/{fileId}',
      access: 'read',
      operationId: 'getFile',
      summary: 'Get an image or a PDF that a message or an artifact names',
      request: { params: schemas.byId.extend({ fileId: schemas.byId.shape.id }) },
      responses: {
        200: {
          description: 'The content',
          content: { '*/*': { schema: { type: 'string', format: 'binary' } } },
        },
      },
    }),
    async (c) => {
      const { id, fileId } = c.req.valid('param');
      await visibleSession(runtime, callerOf(c), id);
      // The type is read from the content, and is never one that runs a script. A PDF can, so it is a download.
      const { mediaType, data } = await runtime.sessions.file(id, fileId);
      const disposition = mediaType.startsWith('image/') ? 'inline' : 'attachment';
      const headers = { 'Content-Type': mediaType, 'Content-Disposition': disposition };
      return c.body(data as Uint8Array<ArrayBuffer>, 200, headers) as never;
    },
  );

  api.openapi(
    service.route({
      method: 'get',
      path: '/v1/sessions/{id}/export',
      access: 'read',
      operationId: 'exportSession',
      summary: 'Get a session with its messages, runs, evidence and files',
      request: { params: schemas.byId },
      responses: { 200: gives('The whole session', schemas.sessionExport) },
    }),
    async (c) => {
      const session = await visibleSession(runtime, callerOf(c), c.req.valid('param').id);
      const pieces = jsonPieces(await runtime.sessions.export(session.id));
      const body = ReadableStream.from(pieces.map((piece) => Buffer.from(piece)));
      return c.body(body, 200, { 'Content-Type': 'application/json' }) as never;
    },
  );

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/sessions/{id}/fork',
      access: 'run',
      operationId: 'forkSession',
      summary: "Open a session with a copy of this one's conversation",
      request: { params: schemas.byId, body: accepts(schemas.fork) },
      responses: { 201: gives('The new session', schemas.session) },
    }),
    async (c) => {
      const session = await visibleSession(runtime, callerOf(c), c.req.valid('param').id);
      return c.json(await runtime.sessions.fork(session.id, c.req.valid('json')), 201);
    },
  );

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/sessions/{id}/end',
      access: 'run',
      operationId: 'endSession',
      summary: 'End a session, so that it takes no more runs',
      request: { params: schemas.byId },
      responses: { 200: gives('The session', schemas.session) },
    }),
    async (c) => {
      const session = await visibleSession(runtime, callerOf(c), c.req.valid('param').id);
      return c.json(await runtime.sessions.end(session.id));
    },
  );

  api.openapi(
    service.route({
      method: 'delete',
      path: '/v1/sessions/{id}',
      access: 'admin',
      operationId: 'deleteSession',
      summary: 'Delete a session, with its runs and its journal',
      request: {
        params: schemas.byId,
        query: z.object({
          force: z
            .enum(['true', 'false'])
            .optional()
            .meta({ description: 'Also delete one that is incompatible' }),
        }),
      },
      responses: { 204: { description: 'It is gone' } },
    }),
    async (c) => {
      const [{ id }, caller] = [c.req.valid('param'), callerOf(c)];
      // An incompatible or corrupt session cannot be read, but its runs still say whose it is.
      const { items } = await runtime.list({ sessionId: id, tenant: caller.tenant, limit: 1 });
      if (items.length === 0) await visibleSession(runtime, caller, id);
      await runtime.sessions.delete(id, { force: c.req.valid('query').force === 'true' });
      return c.body(null, 204);
    },
  );

  api.openapi(
    service.route({
      method: 'post',
      path: '/v1/erase',
      access: 'admin',
      operationId: 'erase',
      summary: 'Delete the sessions of a tenant, or those with a label, for good',
      request: { body: accepts(schemas.erasure) },
      responses: { 200: gives('How many were deleted, and how many are busy and were left', schemas.erased) },
    }),
    async (c) => c.json(await runtime.erase(confined(callerOf(c), c.req.valid('json')))),
  );
}
