// Keeps content apart from what Detent says. The model reads both as text, so content stands between two tags,
// and whatever in it looks like a tag or like Detent's marker is escaped.

/** Marks what the runtime says to the model, since it has to arrive in the user's role. */
export const FROM_DETENT = '[Detent]';

/** A rare name, since a file that holds the tag is shown altered. */
export const OPEN = '<tool_output>';
const CLOSE = '</tool_output>';

/** A model reads through case, spaces, invisible characters and brackets of other widths. */
const FILLER = String.raw`[\s\p{Cf}/\\_-]*`;
const spelled = (word: string): string => word.replaceAll(/./g, (letter) => FILLER + letter);
const IMITATION = new RegExp(
  String.raw`[<＜‹〈⟨](?=${spelled('tooloutput')})|[[［【〔⟦](?=${spelled('detent')}\b)`,
  'giu',
);

/** Writes the opening bracket of each imitation as a character reference, such as `&#60;`. */
export function escapeImitations(text: string): string {
  return text.replaceAll(IMITATION, (bracket) => `&#${bracket.codePointAt(0)};`);
}

export function delimit(content: string): string {
  return OPEN + escapeImitations(content) + CLOSE;
}

/** The parts of a text with one delimited block, so that each can be shortened and no tag is cut. */
export function splitDelimited(text: string): { before: string; content: string; after: string } | undefined {
  const [open, close] = [text.indexOf(OPEN), text.lastIndexOf(CLOSE)];
  if (open === -1 || close < open) return undefined;
  return {
    before: text.slice(0, open),
    content: text.slice(open + OPEN.length, close),
    after: text.slice(close + CLOSE.length),
  };
}

/** For a text that will be delimited as a whole. */
export function withoutTags(text: string): string {
  return text.replace(OPEN, '').replace(CLOSE, '');
}
