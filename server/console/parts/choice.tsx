import type { JSX } from 'preact';

interface ChoiceProps {
  /** Such as "Agent". */
  label: string;
  names: string[];
  value?: string;
  onChoose: (name: string) => void;
}

/** A filter that is one name or none. A name that came with the address is offered even if it is not listed. */
export function Choice({ label, names, value = '', onChoose }: ChoiceProps): JSX.Element {
  return (
    <select
      class="choice"
      aria-label={label}
      value={value}
      onChange={(event) => onChoose(event.currentTarget.value)}
    >
      <option value="">All {label.toLowerCase()}s</option>
      {[...new Set([...names, value])].filter(Boolean).map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
