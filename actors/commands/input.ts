// An agent's input, as text or as a list of texts and files, and the history that comes before it.
import { DetentError } from '../../guardrails/errors.ts';
import { type CheckedFile, checkFile } from '../../harness/files/file.ts';
import { checked, type History, inputPart } from '../api/inputs.ts';
import { checkSize, type Limits } from '../api/limits.ts';

/** Far more than a message has. zod reports every wrong item of a list, so the list is bounded first. */
const MAX_TEXT_PARTS = 1000;

export async function readInput(
  given: unknown,
  limits: Limits,
): Promise<{ input: string; files?: CheckedFile[] }> {
  const { fileBytes, filesPerInput, fileBytesPerInput } = limits;
  const listed: unknown[] = Array.isArray(given) ? given : [];
  const fileCount = listed.filter((part) => Object(part).type === 'file').length;
  if (fileCount > filesPerInput) {
    throw new DetentError(
      'too_large',
      `The input has ${fileCount} files, past the limit of ${filesPerInput}. Send fewer, or raise limits.filesPerInput.`,
    );
  }
  if (listed.length - fileCount > MAX_TEXT_PARTS) {
    throw new DetentError('too_large', `The input has over ${MAX_TEXT_PARTS} parts of text. Join them.`);
  }

  const texts = typeof given === 'string' ? [given] : [];
  const files: CheckedFile[] = [];
  for (const [index, written] of listed.entries()) {
    const part = checked(inputPart, written, `part ${index + 1} of the input`);
    if (part.type === 'text') texts.push(part.text);
    else files.push(await checkFile({ ...part, name: part.name ?? `file ${files.length + 1}` }, fileBytes));
    if (files.reduce((sum, { file }) => sum + file.bytes, 0) > fileBytesPerInput) {
      throw new DetentError(
        'too_large',
        `The input's files are together past the limit of ${fileBytesPerInput} bytes. Send fewer, or raise limits.fileBytesPerInput.`,
      );
    }
  }
  const input = texts.join('\n');
  if (files.length > 0) return { input, files };
  if (input.trim() !== '') return { input };
  throw new DetentError(
    'invalid_input',
    'The input must be text, or a list of text and file parts, and not empty. Say what the agent should do.',
  );
}

/** Stored chats hold blank messages, such as a reply that only called a tool, and providers refuse those. */
export function readHistory(given: History | undefined, limits: Limits): History | undefined {
  const history = given?.filter(({ text }) => text.trim() !== '');
  if (!history?.length) return undefined;
  checkSize(history.map(({ text }) => text).join(''), 'The history', limits, 'historyBytes');
  return history;
}
