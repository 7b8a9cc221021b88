import type { Fault } from './list.ts';

const ofQuorum = { suite: 'tree.test.ts', scenario: 'two people' } as const;
const ofFamily = { suite: 'tree.test.ts', scenario: 'untrusted content and a child' } as const;

export const IN_OVERSIGHT: Fault[] = [
  {
    name: 'count one person twice',
    file: 'machines/approval.ts',
    from: " && !approvers.includes(event.person?.name ?? '')",
    to: '',
    ...ofQuorum,
  },
  {
    name: 'let the starter approve',
    file: 'actors/calls/needs.ts',
    from: 'activeRun(tx).submitted.by',
    to: "'somebody else'",
    ...ofQuorum,
  },
  {
    name: 'keep earlier approvals through an edit',
    file: 'actors/calls/respond.ts',
    from: 'await askAgain(tx, answer, edit);',
    to: 'void askAgain;',
    ...ofQuorum,
  },
  {
    name: 'let compaction clear the untrusted mark',
    file: 'actors/runs/view.ts',
    from: "if (entry.type === 'tainted')",
    to: "if (entry.type === 'compacted') this.untrusted = undefined;\n    if (entry.type === 'tainted')",
    suite: 'tree.test.ts',
    scenario: 'untrusted content',
  },
  {
    name: "keep a child's untrusted mark from its parent",
    file: 'actors/runs/family.ts',
    from: 'untrusted: untrustedIn(tx, childRunId),',
    to: '',
    ...ofFamily,
  },
  {
    name: 'start a child without the untrusted mark',
    file: 'actors/calls/children.ts',
    from: 'untrusted: untrustedIn(tx, parentId),',
    to: '',
    ...ofFamily,
  },
];
