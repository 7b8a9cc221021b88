import { z } from 'zod';
import { callerOf } from '../callers.ts';
import * as schemas from '../schemas.ts';
import { gives, type Service } from '../service.ts';
import { isForeign } from '../tenancy.ts';

export function scheduleRoutes(service: Service): void {
  service.api.openapi(
    service.route({
      method: 'get',
      path: '/v1/schedules',
      access: 'read',
      operationId: 'listSchedules',
      summary: 'List schedules, with their last and next ticks',
      responses: { 200: gives('The schedules that this server knows', z.array(schemas.schedule)) },
    }),
    async (c) => {
      const schedules = await service.runtime.schedules.list();
      return c.json(schedules.filter((schedule) => !isForeign(callerOf(c), schedule)));
    },
  );
}
