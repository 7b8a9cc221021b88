/** A failure, told as the steps that lead to it. */
export function story(title: string, steps: string[], problem: string): Error {
  const lines = steps.map((step, at) => `  ${String(at + 1).padStart(2)}. ${step}`);
  return new Error([problem, '', `${title}:`, ...lines, ''].join('\n'));
}
