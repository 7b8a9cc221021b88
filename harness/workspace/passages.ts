const USUAL_CHARS = 1200;
const MAX_CHARS = 2000;

/** Some lines of a file. Lines count from 1. */
interface Section {
  firstLine: number;
  lastLine: number;
  text: string;
  /** The Markdown heading above it. */
  heading: string;
}

/** Cuts a file into passages: at headings, then at blank lines, and within a paragraph only if it is long. */
export function sectionsOf(text: string, isMarkdown: boolean): Section[] {
  const sections: Section[] = [];
  let open: Section | undefined;
  let heading = '';
  let gap = '';
  let isFenced = false;
  for (const [index, line] of text.split('\n').entries()) {
    if (line.trim() === '') {
      gap += `\n${line}`;
      continue;
    }
    if (/^\s*(```|~~~)/.test(line)) isFenced = !isFenced;
    const isHeading = isMarkdown && !isFenced && /^#{1,6}\s/.test(line);
    // A heading stays with the text below it, and so do several in a row.
    const followsHeading = open?.text.endsWith(heading) === true && heading !== '';
    if (isHeading) heading = line.slice(0, 200);
    if ((isHeading && !followsHeading) || (gap !== '' && (open?.text.length ?? 0) > USUAL_CHARS))
      open = undefined;
    for (const piece of piecesOf(line)) {
      if (open && open.text.length + gap.length + piece.length < MAX_CHARS) {
        open.text += `${gap}\n${piece}`;
        open.lastLine = index + 1;
        open.heading = heading;
      } else {
        open = { firstLine: index + 1, lastLine: index + 1, text: piece, heading };
        sections.push(open);
      }
      gap = '';
    }
  }
  return sections;
}

/** A line too long for one passage, cut after a space or a full stop where there is one. */
function piecesOf(line: string): string[] {
  if (line.length <= MAX_CHARS) return [line];
  return line.match(/[^]{1000,1999}[\s。]|[^]{1,2000}/gu) ?? [];
}
