import type { Argument, Command, Option } from 'commander';

export type Grammar = ReturnType<typeof grammarOf>;

function valueOf({ required, variadic, argChoices, defaultValue }: Argument | Option) {
  return { required, variadic, choices: argChoices, default: defaultValue };
}

/** What each command accepts. A command has the program's flags too, so a flag may move from one to the other. */
export function grammarOf(program: Command) {
  const describe = (command: Command) => ({
    arguments: command.registeredArguments.map(valueOf),
    flags: Object.fromEntries(
      [...program.options, ...command.options].flatMap((option) =>
        [option.short, option.long].flatMap((name) =>
          name ? [[name, { ...valueOf(option), mandatory: option.mandatory }] as const] : [],
        ),
      ),
    ),
  });
  return Object.fromEntries(
    [program, ...program.commands].flatMap((command) =>
      [command.name(), ...command.aliases()].map((name) => [name, describe(command)] as const),
    ),
  );
}

function valueBreaks(was: ReturnType<typeof valueOf>, is: ReturnType<typeof valueOf>): string[] {
  const lost = is.choices ? (was.choices ?? ['any value']).filter((each) => !is.choices!.includes(each)) : [];
  return [
    ...lost.map((choice) => `has lost ${choice}`),
    ...(was.variadic && !is.variadic ? ['takes one value only'] : []),
    ...(was.default !== undefined && was.default !== is.default ? ['has another default'] : []),
  ];
}

function commandBreaks(was: Grammar[string], is: Grammar[string]): string[] {
  const flags = Object.entries(was.flags).flatMap(([name, old]) => {
    const now = is.flags[name];
    if (!now) return `${name}: is gone`;
    // For a flag, Commander's `required` means that a value follows it.
    const arity = old.required === now.required ? [] : [now.required ? 'needs a value' : 'needs no value'];
    return [...arity, ...valueBreaks(old, now)].map((problem) => `${name}: ${problem}`);
  });
  const positions = was.arguments.flatMap((old, index) => {
    const problems = is.arguments[index] ? valueBreaks(old, is.arguments[index]) : ['is gone'];
    return problems.map((problem) => `argument ${index + 1}: ${problem}`);
  });
  const demanded = [
    ...Object.keys(is.flags).filter((name) => is.flags[name].mandatory && !was.flags[name]?.mandatory),
    ...is.arguments.flatMap(({ required }, index) =>
      required && !was.arguments[index]?.required ? `argument ${index + 1}` : [],
    ),
  ];
  return [...flags, ...positions, ...demanded.map((name) => `${name}: is required`)];
}

/** The command lines that the `released` grammar took, and that the `present` one refuses or reads otherwise. */
export function commandsBreaks(released: Grammar, present: Grammar): string[] {
  return Object.entries(released).flatMap(([name, was]) =>
    present[name] ? commandBreaks(was, present[name]).map((each) => `${name} ${each}`) : `${name}: is gone`,
  );
}
