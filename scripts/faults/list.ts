import { IN_OVERSIGHT } from './oversight.ts';

/** One deliberate mistake: `from`, which the file must hold exactly once, becomes `to`. */
export interface Fault {
  name: string;
  file: string;
  from: string;
  to: string;
  /** The suite under model-based-tests/ that must catch it. */
  suite: 'definitions.test.ts' | 'machines.test.ts' | 'tree.test.ts' | 'simulation/' | 'simulation/tenants';
  /** The one scenario of the composed tree to run, which saves those before it. */
  scenario?: string;
}

const IN_THE_MACHINES: Fault[] = [
  {
    name: 'add a transition that no test takes',
    file: 'machines/retry.ts',
    from: '  interrupt: ',
    to: "  giveUp: '#retry.failed',\n  interrupt: ",
    suite: 'machines.test.ts',
  },
  {
    name: 'let a fiber come back from unloading',
    file: 'machines/fiber.ts',
    from: "{ cleanedUp: 'DISPOSED' }",
    to: "{ cleanedUp: 'DISPOSED', ready: 'LOADING' }",
    suite: 'machines.test.ts',
  },
  {
    name: 'take an approval after it has expired',
    file: 'machines/approval.ts',
    from: 'event.at < expiresAt',
    to: 'event.at <= expiresAt',
    suite: 'machines.test.ts',
  },
  {
    name: 'put a timer in the stored tree',
    file: 'machines/approval.ts',
    from: '    waiting: {\n',
    to: "    waiting: {\n      after: { 604_800_000: 'expired' },\n",
    suite: 'definitions.test.ts',
  },
  {
    name: 're-run a write after a crash',
    file: 'machines/tool-call-setup.ts',
    from: 'context.readOnly || context.dispatch?.idempotent === true',
    to: 'context.dispatch !== undefined',
    suite: 'tree.test.ts',
  },
  {
    name: 'go on past an unknown outcome without a person',
    file: 'machines/tool-call-setup.ts',
    from: "isLowTier: ({ context }) => context.dispatch?.tier === 'low'",
    to: "isLowTier: ({ context }) => context.dispatch?.tier !== 'high'",
    suite: 'tree.test.ts',
  },
  {
    name: "trust reconcile's not_applied before the timeout",
    file: 'machines/tool-call-setup.ts',
    from: 'event.askedAt < timesOutAt(context)',
    to: 'event.askedAt < (context.dispatch?.at ?? 0)',
    suite: 'tree.test.ts',
  },
  {
    name: 'run Generate after a Terminal failure',
    file: 'machines/agent-loop.ts',
    from: "{ guard: 'isFailing', target: 'failed',",
    to: "{ guard: 'isFailing', target: 'generate',",
    suite: 'tree.test.ts',
  },
  {
    name: 'go to the Planner with a frozen call',
    file: 'machines/agent-loop.ts',
    from: "{ guard: 'hasCalls', target: 'policy', actions: 'keepLimits' }",
    to: "{ guard: 'hasCalls', target: 'planner', actions: 'keepLimits' }",
    suite: 'tree.test.ts',
  },
  {
    name: 'run a write after an earlier one of its reply has failed',
    file: 'machines/batch.ts',
    from: 'if (hasFailed || edited) cause',
    to: 'if (edited) cause',
    suite: 'tree.test.ts',
  },
  {
    name: 'never arm the ReflectGate',
    file: 'machines/agent-loop-setup.ts',
    from: 'context.mustReflect || event.mutated',
    to: 'context.mustReflect',
    suite: 'tree.test.ts',
  },
  {
    name: 'go back to the Planner after a denial',
    file: 'machines/agent-loop-setup.ts',
    from: 'if (stop) enqueue.assign(',
    to: "if (stop === 'budget_exhausted') enqueue.assign(",
    suite: 'tree.test.ts',
  },
];

const IN_THE_RUNTIME: Fault[] = [
  {
    name: 'skip the approval',
    file: 'actors/calls/rules.ts',
    from: 'return { ...verdict, tier, shadow, needs, doubtId: doubt?.entryId, charge };',
    to: "return { ...verdict, shadow, charge, tier: tier === 'high' ? 'mid' : tier, decision: verdict.decision === 'ask' ? 'allow' : verdict.decision };",
    suite: 'tree.test.ts',
  },
  {
    name: 'drop the edit that a person approved',
    file: 'actors/calls/respond.ts',
    from: 'reply.input === undefined ? undefined : await checkEdit(tx, call, reply.input)',
    to: 'undefined',
    suite: 'tree.test.ts',
  },
  {
    name: 'dispatch before the commit',
    file: 'actors/kernel/session-runner.ts',
    from: '    await this.#committer.send(',
    to: `    if (next.keepsLease) this.#lease.hold(tx.now());
    this.#isBehind = false;
    this.#effects.follow(tx, next.starting, this.#lease.isHeld);
    next.starting = new Set();
    await this.#committer.send(`,
    suite: 'tree.test.ts',
  },
  {
    name: 'acknowledge a command before it is stored',
    file: 'actors/commands/control.ts',
    from: 'await deliver(worker, run.sessionId, { type, runId });',
    to: 'void deliver(worker, run.sessionId, { type, runId }).catch(() => {});',
    suite: 'tree.test.ts',
  },
  {
    name: 'count the budget afterwards',
    file: 'actors/runs/project.ts',
    from: '  addRequestsAndFeed(commit, tx);',
    to: `  addRequestsAndFeed(commit, tx);
  commit.spendings = [...view.changedCalls.values()].flatMap(({ ended, reserved }) => (ended && reserved) || []);`,
    suite: 'tree.test.ts',
  },
  {
    name: 'hide an edit from the loop, so that the writes after it run',
    file: 'actors/agent/prepare.ts',
    from: 'edited: isEdited',
    to: 'edited: false',
    suite: 'tree.test.ts',
  },
  {
    name: 'run a shadowed write for real',
    file: 'actors/calls/policy.ts',
    from: 'simulate: shadow || undefined',
    to: 'simulate: undefined',
    suite: 'tree.test.ts',
  },
  {
    name: 'stream an answer past the ReflectGate',
    file: 'actors/agent/model.ts',
    from: 'isProse && !withholdsText(ctx.latestState())',
    to: 'isProse',
    suite: 'tree.test.ts',
  },
  {
    name: 'take any throw as proof that nothing was applied',
    file: 'harness/tools/invocation.ts',
    from: '|| isInstance(thrown, ToolError);',
    to: '|| isInstance(thrown, Error);',
    suite: 'tree.test.ts',
  },
  {
    name: 'run a tool without checking the lease',
    file: 'harness/tools/invocation.ts',
    from: '!(await invocation.mayStart()) || controller.signal.aborted',
    to: 'controller.signal.aborted',
    suite: 'tree.test.ts',
  },
  {
    name: 'ignore the fence',
    file: 'actors/stores/sqlite/commit.ts',
    from: `(state?.version ?? 0) !== commit.expectedVersion ||
    (state !== undefined && !state.is_expected) ||`,
    to: '',
    suite: 'tree.test.ts',
  },
  {
    name: "let the holder write over another process's commit",
    file: 'actors/stores/sqlite/commit.ts',
    from: `(state?.version ?? 0) !== commit.expectedVersion ||
    (state !== undefined && !state.is_expected) ||`,
    to: '(state !== undefined && state.holder !== lease?.worker && !state.is_expected) ||',
    suite: 'simulation/',
  },
  {
    name: 'let workers race past the budget',
    file: 'actors/stores/sqlite/commit.ts',
    from: 'overspends(db, commit)',
    to: 'false',
    suite: 'tree.test.ts',
  },
  {
    name: 'never sweep for the sessions of a worker that died',
    file: 'actors/stores/sqlite/ready.ts',
    from: 'AND holder IS NOT NULL AND lease_until <= ?',
    to: 'AND holder IS NULL AND lease_until <= ?',
    suite: 'simulation/',
  },
  {
    name: 'repeat a command whose commit lost its reply',
    file: 'actors/kernel/committer.ts',
    from: 'if (winner !== sent.id)',
    to: 'if (winner !== sent.id || sent.job.effectKey === undefined)',
    suite: 'simulation/',
  },
  {
    name: 'apply a message again when it is delivered twice',
    file: 'actors/kernel/mailbox.ts',
    from: 'await verdictOn(tx.state, id)',
    to: 'undefined',
    suite: 'simulation/',
  },
  {
    name: 'acknowledge a message that was taken and never applied',
    file: 'actors/kernel/mailbox.ts',
    from: 'if (!earlier && !refusal)',
    to: 'if (!earlier && !refusal && tx.holdsLease)',
    suite: 'simulation/',
  },
];

const IN_WAITING: Fault[] = [
  {
    name: 'drop a result that came early',
    file: 'machines/tool-call.ts',
    from: '          always: collect,\n',
    to: '',
    suite: 'tree.test.ts',
    scenario: 'a suspended call and a person',
  },
  {
    name: 'acknowledge a second, different result',
    file: 'actors/calls/suspension.ts',
    from: 'if (earlier.digest === digest) return;',
    to: 'if (earlier.digest) return;',
    suite: 'tree.test.ts',
    scenario: 'a suspended call and a person',
  },
  {
    name: 'drop a result that came late',
    file: 'actors/calls/suspension.ts',
    from: 'if (!actor) await correctReceipt(tx, callId, result);',
    to: '',
    suite: 'simulation/',
  },
  {
    name: 'keep the lease of a suspended call',
    file: 'actors/kernel/continuation.ts',
    from: 'holdsLease && attended.length > 0',
    to: "holdsLease && (attended.length > 0 || blockedOn?.reason === 'call')",
    suite: 'tree.test.ts',
    scenario: 'a suspended call and a person',
  },
  {
    name: 'never call onCancel',
    file: 'actors/calls/suspension.ts',
    from: "await askTool(ctx, actor, 'onCancel')",
    to: 'await Promise.resolve()',
    suite: 'tree.test.ts',
    scenario: 'a suspended call and a person',
  },
  {
    name: 'let a child outlive its cancelled parent',
    file: 'machines/tool-call.ts',
    from: "cancel: { target: '.cancelling', actions: 'tellChild' }",
    to: "cancel: end('cancelled', 'cancelled')",
    suite: 'tree.test.ts',
    scenario: 'a child that waits',
  },
  {
    name: "keep a parent's pause from its child",
    file: 'actors/calls/children.ts',
    from: 'if (agent) tx.post(',
    to: "if (agent && command !== 'pause') tx.post(",
    suite: 'tree.test.ts',
    scenario: 'a child that waits',
  },
  {
    name: "ignore an ancestor's deny rule",
    file: 'actors/calls/guardrails.ts',
    from: "decision !== 'allow'",
    to: "decision === 'ask'",
    suite: 'tree.test.ts',
    scenario: 'how a child ends',
  },
  {
    name: "ignore an ancestor's budget",
    file: 'actors/calls/rules.ts',
    from: '? guardians : []',
    to: '? guardians.slice(0, 1) : []',
    suite: 'tree.test.ts',
    scenario: 'how a child ends',
  },
  {
    name: "ignore an ancestor's shadow mode",
    file: 'actors/calls/guardrails.ts',
    from: 'guardians.some(',
    to: 'guardians.slice(0, 1).some(',
    suite: 'tree.test.ts',
    scenario: 'how a child ends',
  },
  {
    name: "leave a child's lines out of its parent's receipt",
    file: 'actors/calls/children.ts',
    from: 'await adoptLines(tx, report);',
    to: '',
    suite: 'tree.test.ts',
    scenario: 'how a child ends',
  },
  {
    name: "leave a child's late correction out of its parent's receipt",
    file: 'actors/calls/children.ts',
    from: 'await adoptLines(tx, report);',
    to: 'if (progress) await adoptLines(tx, report);',
    suite: 'tree.test.ts',
    scenario: 'a child that waits',
  },
];

const IN_WORKFLOWS: Fault[] = [
  {
    name: "keep a workflow's timer after it has fired",
    file: 'actors/workflow/engine/xstate.ts',
    from: 'this.#timers = this.#timers.filter((each) => each !== timer);',
    to: 'timer.at = this.#options.now + 2000;',
    suite: 'simulation/',
  },
  {
    name: "let a workflow go on though its promise's outcome is unknown",
    file: 'actors/workflow/promises.ts',
    from: "undefined : 'mid'",
    to: "undefined : 'low'",
    suite: 'simulation/',
  },
];

const UNDER_LOAD: Fault[] = [
  {
    name: 'retry the suspects of a crash together',
    file: 'actors/kernel/suspects.ts',
    from: 'if (losses < SUSPECT_LOSSES) return true;',
    to: 'return true;',
    suite: 'simulation/tenants',
  },
  {
    name: "give a suspect's last attempts company",
    file: 'actors/kernel/suspects.ts',
    from: 'if (losses >= ALONE_LOSSES) this.#isolated = id;',
    to: '',
    suite: 'simulation/tenants',
  },
  {
    name: 'put every tenant in one queue',
    file: 'actors/stores/sqlite/ready.ts',
    from: "coalesce(tenant, '')",
    to: "''",
    suite: 'simulation/tenants',
  },
];

export const FAULTS: Fault[] = [
  ...UNDER_LOAD,
  ...IN_THE_MACHINES,
  ...IN_THE_RUNTIME,
  ...IN_WAITING,
  ...IN_OVERSIGHT,
  ...IN_WORKFLOWS,
];
