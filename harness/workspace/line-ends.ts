export type LineEnd = '\n' | '\r\n' | '\r';

/** The line end that `text` mostly uses. A lone CR counts only where there is no LF, as in `grep -n`. */
export function lineEndOf(text: string): LineEnd | undefined {
  const feeds = occurrences(text, '\n').length;
  if (feeds === 0) return text.includes('\r') ? '\r' : undefined;
  return occurrences(text, '\r\n').length > feeds / 2 ? '\r\n' : '\n';
}

export function withLineEnd(text: string, end: LineEnd | undefined): string {
  return end ? text.replace(/\r?\n/g, end) : text;
}

/** `text` as a model sees it, with LF for each line end of a file that uses `end`. */
export function withFeeds(text: string, end: LineEnd | undefined): string {
  return text.replace(end === '\r' ? /\r\n?/g : /\r\n/g, '\n');
}

/** Where `part` starts in `text`, without overlaps. */
export function occurrences(text: string, part: string): number[] {
  const starts: number[] = [];
  for (let at = text.indexOf(part); at !== -1; at = text.indexOf(part, at + part.length)) starts.push(at);
  return starts;
}
