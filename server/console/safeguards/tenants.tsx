import type { JSX } from 'preact';
import type { Guardrails } from '../../../actors/api/shapes.ts';
import { figure } from '../parts/format.ts';
import { type Measure, measuresOf, toneOf } from './measures.ts';

/** What each tenant has used. Calls that have no tenant share a budget of their own. */
export function Tenants({
  guardrails: { budget, used, tenants = [] },
}: {
  guardrails: Guardrails;
}): JSX.Element {
  const rows = used.actions > 0 ? [...tenants, { tenant: undefined, used }] : tenants;
  const names = Object.keys(Object.assign({}, budget.amounts, ...rows.map((row) => row.used.amounts)));
  return (
    <div class="table-frame tenants" tabIndex={0}>
      <table aria-label="Use by tenant">
        <thead>
          <tr>
            <th>Tenant</th>
            {['Actions', ...names].map((name) => (
              <th>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.tenant}>
              <td>{row.tenant ?? <span class="quiet">No tenant</span>}</td>
              {measuresOf(budget, row.used, names).map((measure) => (
                <Cell measure={measure} />
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Cell({ measure }: { measure: Measure }): JSX.Element {
  const { name, used, limit } = measure;
  return (
    <td class={`gauge ${toneOf(measure)}`}>
      {figure(used)} {limit !== undefined && <span class="quiet">of {figure(limit)}</span>}
      {limit !== undefined && <progress aria-label={name} value={used >= limit ? 1 : used / limit} />}
    </td>
  );
}
