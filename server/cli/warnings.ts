// Node announces the experimental parts of itself that Detent relies on. A user can do nothing about those.
const EXPECTED = /SQLite|Type Stripping|stripTypeScriptTypes/;
const printers = process.listeners('warning');

process.removeAllListeners('warning');
process.on('warning', (warning) => {
  if (warning.name === 'ExperimentalWarning' && EXPECTED.test(warning.message)) return;
  for (const print of printers) print(warning);
});
