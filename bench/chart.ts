import type { Results } from './report.ts';

const WIDTH = 760;
const LABELS = 230;
const BARS = 430;
const ROW = 30;
const TOP = 52;

/** Time a step in a run of 400, as an SVG. */
export function chartOf(warm: Results['warm']): string {
  const rows = Object.entries(warm)
    .map(([name, sample]) => ({ name, ms: sample.msPerStep.alone }))
    .sort((a, b) => a.ms - b.ms);
  const longest = rows.at(-1)!.ms;
  const bars = rows.map(({ name, ms }, index) => {
    const y = TOP + index * ROW;
    const width = Math.round((ms / longest) * BARS);
    return [
      `<text x="${LABELS - 10}" y="${y + 15}" text-anchor="end">${name}</text>`,
      `<rect x="${LABELS}" y="${y}" width="${width}" height="20" rx="3" fill="${name.startsWith('Detent') ? '#2563eb' : '#a8b0bd'}"/>`,
      `<text x="${LABELS + width + 8}" y="${y + 15}">${ms.toPrecision(ms < 1 ? 2 : 3)} ms</text>`,
    ].join('');
  });
  const height = TOP + rows.length * ROW + 10;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" font-family="system-ui, sans-serif" font-size="13" fill="#1f2430">`,
    `<rect width="${WIDTH}" height="${height}" rx="6" fill="#fff"/>`,
    '<text x="20" y="30" font-size="15" font-weight="600">Time a step, in a run of 400 steps (shorter is better)</text>',
    ...bars,
    '</svg>\n',
  ].join('\n');
}
