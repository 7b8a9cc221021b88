import type { ScheduleInfo } from '../../../actors/api/schedules.ts';
import { EXIT, type ExitStatus } from '../exit.ts';
import type { Flags } from '../flags.ts';
import { asClient, loadProject } from '../project/project.ts';
import { fields } from '../terminal/cards.ts';
import { print, printJson } from '../terminal/output.ts';

export async function listSchedules(flags: Flags): Promise<ExitStatus> {
  const project = await loadProject(flags, 'agents');
  const { agents, schedules } = project.config ?? {};
  const listed = await asClient(project, (runtime) => runtime.schedules.list(), agents, schedules);
  if (flags.json) printJson(listed);
  else if (listed.length === 0) print('There are no schedules. Add them to the config, under schedules.');
  else print(listed.map((schedule) => card(schedule).join('\n')).join('\n\n'));
  return EXIT.done;
}

function card(schedule: ScheduleInfo): string[] {
  const { name, cron, timeZone, agent, tenant, lastTick = 'none', skipped, lastRunId, nextTick } = schedule;
  return fields([
    ['schedule', name],
    ['cron', `${cron} (${timeZone})`],
    ['agent', agent],
    ['tenant', tenant],
    ['last tick', skipped ? `${lastTick} (skipped)` : lastTick],
    ['last run', lastRunId],
    ['next tick', nextTick],
  ]);
}
