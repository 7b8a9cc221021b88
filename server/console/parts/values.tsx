// What users, models and tools wrote. It only ever becomes text nodes: nothing here reads HTML or Markdown.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from './format.ts';

/** Characters that reorder text or have no shape, and so could make one value look like another. */
const UNSEEN = /([^\P{Cc}\t\n]|[\p{Default_Ignorable_Code_Point}\u2028\u2029])/gu;
const SHOWN_CHARS = 20_000;
const LINE_KINDS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'heading' };

/** Spells them as JSON does, so the result of `JSON.stringify` still parses to the same value. */
export function spellUnseen(text: string): string {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(UNSEEN, (found) => found.split('').map(escape).join(''));
}

/** Text with every character in sight. */
export function Exact({ text }: { text: string }): JSX.Element {
  const pieces = text.split(UNSEEN);
  return (
    <>
      {pieces.map((piece, index) =>
        index % 2 === 0 ? piece : <mark title="An invisible character">{spellUnseen(piece)}</mark>,
      )}
    </>
  );
}

/** A call's arguments, by name. They are never cut short, since a person decides on them. */
export function Arguments({ input }: { input: unknown }): JSX.Element {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return <Output value={input} />;
  const entries = Object.entries(input);
  if (entries.length === 0) return <p class="quiet">None</p>;
  return (
    <dl class="code arguments">
      {entries.map(([name, value]) => (
        <>
          <dt>
            <Exact text={name} />
          </dt>
          <dd>
            <Exact text={typeof value === 'string' && value.includes('\n') ? value : jsonOf(value)} />
          </dd>
        </>
      ))}
    </dl>
  );
}

/** A result, which can run to megabytes. */
export function Output({ value }: { value: unknown }): JSX.Element {
  const [isWhole, setWhole] = useState(false);
  const text = typeof value === 'string' ? value.replaceAll('\r\n', '\n') : jsonOf(value);
  const hidden = isWhole ? 0 : text.length - SHOWN_CHARS;
  return (
    <>
      <pre class="code output">
        <Exact text={hidden > 0 ? text.slice(0, SHOWN_CHARS) : text} />
      </pre>
      {hidden > 0 && (
        <button type="button" class="plain" onClick={() => setWhole(true)}>
          Show {counted(hidden, 'more character')}
        </button>
      )}
    </>
  );
}

/** A tool's own account of what a call would do. A unified diff is coloured. */
export function Preview({ value }: { value: unknown }): JSX.Element {
  if (typeof value !== 'string' || !/^@@ -\d/m.test(value)) return <Output value={value} />;
  const lines = value.trimEnd().split(/\r?\n/);
  const firstHunk = lines.findIndex((line) => line.startsWith('@@ '));
  return (
    <pre class="code output diff">
      {lines.map((line, index) => (
        <span class={index < firstHunk ? 'heading' : LINE_KINDS[line.charAt(0)]}>
          <Exact text={line} />
          {'\n'}
        </span>
      ))}
    </pre>
  );
}

export function jsonOf(value: unknown): string {
  return JSON.stringify(value ?? null, null, 2);
}
