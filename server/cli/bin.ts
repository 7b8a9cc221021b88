#!/usr/bin/env node
// Nothing is imported before the version check: an old Node would fail on the import, with a stack trace.
const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);

if (major < 22 || (major === 22 && minor < 13)) {
  process.stderr.write(
    `detent: Node ${process.versions.node} is too old. Install Node 22.13 or later from https://nodejs.org.\n`,
  );
  process.exitCode = 2;
} else {
  await import('./warnings.ts');
  const { main } = await import('./main.ts');
  await main(process.argv.slice(2));
}
