import { D1Storage, guardExecute, setShadowMode } from 'detent/guardrails';

/** Makes `calls` simultaneous mid-tier calls, each of which adds a row to the ledger if it runs. */
export default {
  async fetch(request: Request, env) {
    const { calls, names, shadow } = await request.json();
    const storage = new D1Storage(env.DB, names);
    if (shadow !== undefined) await setShadowMode(storage, shadow);
    const executor = {
      execute: () => env.DB.prepare('INSERT INTO ledger VALUES (?)').bind(names.table).run(),
    };
    const options = { storage, executor, policy: () => 'mid' as const, dailyCap: 30 };
    return Response.json(
      await Promise.all(Array.from({ length: calls }, () => guardExecute(options, 'disable'))),
    );
  },
};
