import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';

const TYPING_PAUSE_MS = 250;

interface SearchBoxProps {
  label: string;
  placeholder: string;
  value?: string;
  onSearch: (text: string) => void;
}

/** Searches when the typing pauses. `value` replaces what is typed only if it came from elsewhere, as by Back. */
export function SearchBox({ label, placeholder, value = '', onSearch }: SearchBoxProps): JSX.Element {
  const [text, setText] = useState(value);
  const searched = useRef(value);
  useEffect(() => {
    if (value !== searched.current) setText((searched.current = value));
  }, [value]);
  useEffect(() => {
    if (text.trim() === searched.current) return undefined;
    const pause = setTimeout(() => onSearch((searched.current = text.trim())), TYPING_PAUSE_MS);
    return () => clearTimeout(pause);
  }, [text, onSearch]);
  return (
    <input
      type="search"
      class="search"
      aria-label={label}
      placeholder={placeholder}
      maxLength={200}
      value={text}
      onInput={(event) => setText(event.currentTarget.value)}
    />
  );
}
