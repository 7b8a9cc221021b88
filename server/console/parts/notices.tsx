import type { ComponentChildren, JSX } from 'preact';
import { announceChange } from '../api/changes.ts';
import type { Resource } from '../api/hooks.ts';

export function Problem({ failure }: { failure?: { message: string } }): JSX.Element | null {
  if (!failure) return null;
  return (
    <p class="notice bad" role="alert">
      {failure.message}
    </p>
  );
}

export function Empty({ title, children }: { title: string; children: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

interface LoadedProps<Value> {
  from: Resource<Value>;
  children: (value: Value) => ComponentChildren;
}

/** Keeps the last value on screen through an outage, which the shell's banner reports. */
export function Loaded<Value>({ from: { value, failure }, children }: LoadedProps<Value>): JSX.Element {
  if (failure && (value === undefined || !failure.isTransient)) {
    return (
      <div class="failed-load">
        <Problem failure={failure} />
        {failure.isTransient && (
          <button type="button" onClick={announceChange}>
            Try again
          </button>
        )}
      </div>
    );
  }
  return value === undefined ? <p class="loading">Loading…</p> : <>{children(value)}</>;
}
