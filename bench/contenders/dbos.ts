import { DBOS } from '@dbos-inc/dbos-sdk';
import { ANSWER, type Contender, Script, type Setup } from '../workload.ts';

/** A workflow with one bare step for the model and one for the tool. It keeps no history and checks nothing. */
export async function dbos({ postgresUrl }: Setup): Promise<Contender> {
  const script = new Script();
  const agent = DBOS.registerWorkflow(
    async (id: number) => {
      for (;;) {
        const input = await DBOS.runStep(async () => script.next(id), { name: 'model' });
        if (!input) return ANSWER;
        await DBOS.runStep(async () => script.serve(input), { name: 'page' });
      }
    },
    { name: 'agent' },
  );
  DBOS.setConfig({ name: 'bench', systemDatabaseUrl: postgresUrl, logLevel: 'error' });
  await DBOS.launch();
  return { run: (steps) => script.play(steps, agent), close: () => DBOS.shutdown() };
}
