import type { JSX } from 'preact';
import { fromNow } from './format.ts';

export function Time({ at, format = fromNow }: { at: string; format?: (at: string) => string }): JSX.Element {
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {format(at)}
    </time>
  );
}
