import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { detent, detentJson, launch, withModel } from './command.ts';

async function folder() {
  const requests = [];
  const place = await withModel((request) => `Reply ${requests.push(JSON.stringify(request))}.`);
  const write = (path, text) => {
    mkdirSync(join(place.cwd, path, '..'), { recursive: true });
    writeFileSync(join(place.cwd, path), text);
  };
  return { place, requests, write };
}

test("chat has the folder's AGENTS.md and skills, lists its sessions, and continues the latest", async () => {
  const { place, requests, write } = await folder();
  write('AGENTS.md', '\uFEFFAlways use tabs.\r\nA stray \0 does not make this UTF-16.');
  write('.agents/skills/release/SKILL.md', '---\nname: release\ndescription: Cut a release\n---\nTag it.');
  write('.claude/skills/broken/SKILL.md', 'No front matter');

  const first = await launch(place, ['chat'], '/help\n/etc/hosts is odd\n/sessions\n').ended;
  expect(first.stdout).toMatch(
    /\/sessions +list[^]*Reply 1\.[^]*ses_\S+ +completed +workspace .*\/etc\/hosts is odd/,
  );
  expect(first.stderr).toContain('broken/SKILL.md is not a valid skill');
  expect(requests).toHaveLength(1);
  expect(requests[0]).toContain('Always use tabs.');
  expect(requests[0]).toContain('- release: Cut a release');

  await launch(place, ['chat', '--continue'], 'And now?\n').ended;
  expect(requests[1]).toContain('Reply 1.');
  expect((await detentJson(place, 'sessions')).json.items).toMatchObject([{ agent: 'workspace' }]);
});

test('an AGENTS.md that links to .env is left out, and --continue needs a session', async () => {
  const { place, write } = await folder();
  write('.env', 'SECRET=hunter2');
  symlinkSync('.env', join(place.cwd, 'AGENTS.md'));
  const { status, stderr } = await detent(place, 'chat', '--continue');
  expect(status).toBe(2);
  expect(stderr).toMatch(/AGENTS\.md is left out of the prompt[^]*no session with workspace to continue/);
});
