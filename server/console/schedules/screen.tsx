import type { JSX } from 'preact';
import type { ScheduleInfo } from '../../../actors/api/schedules.ts';
import { api } from '../api/client.ts';
import { useResource } from '../api/hooks.ts';
import { AgentName, RunStatus, Status } from '../parts/badges.tsx';
import { deadlineTime } from '../parts/format.ts';
import { Empty, Loaded } from '../parts/notices.tsx';
import { Page } from '../parts/page.tsx';
import { Time } from '../parts/time.tsx';
import { linkToRun } from '../route.ts';

export function SchedulesScreen(): JSX.Element {
  const schedules = useResource(api.schedules, []);
  return (
    <Page title="Schedules" about="What starts by the clock. Times are in your own time zone.">
      <Loaded from={schedules}>
        {(all) =>
          all.length > 0 ? (
            <ul class="card schedules">
              {all.map((schedule) => (
                <Row key={schedule.name} schedule={schedule} />
              ))}
            </ul>
          ) : (
            <Empty title="No schedules">
              List them in <code>schedules</code>, each with a cron expression and an agent.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Row({ schedule }: { schedule: ScheduleInfo }): JSX.Element {
  const { name, cron, timeZone, agent, tenant, nextTick, lastTick, lastRunId, skipped } = schedule;
  return (
    <li aria-label={name}>
      <div>
        <h2>{name}</h2>
        <p class="facts">
          <AgentName name={agent} />
          {tenant && <span>{tenant}</span>}
          <span>
            <code>{cron}</code> {timeZone}
          </span>
        </p>
      </div>
      <div>
        <h3 class="label">Next</h3>
        {nextTick ? <Time at={nextTick} /> : 'Never'} {nextTick && <small>{deadlineTime(nextTick)}</small>}
      </div>
      <div>
        <h3 class="label">Last</h3>
        <p class="row">
          {lastTick ? <Time at={lastTick} /> : <span class="quiet">Not yet</span>}
          {skipped && <Status of="skipped" />}
          {lastRunId && <LastRun id={lastRunId} />}
        </p>
      </div>
    </li>
  );
}

/** Retention may have deleted it. */
function LastRun({ id }: { id: string }): JSX.Element | null {
  const { value: run } = useResource(() => api.run(id), [id]);
  if (!run) return null;
  return (
    <a class="status-link" href={linkToRun(id)} title="Open its latest run">
      <RunStatus run={run} />
    </a>
  );
}
