// Compares two reports of the library's types with TypeScript's checker. Plain assignability would miss a removed
// optional field and a narrowed method parameter, and would refuse a new event type. So this walks both types,
// knowing which way each value flows, and asks for assignability at the leaves.
import { createRequire } from 'node:module';
import { join } from 'node:path';

// TypeScript 7 has no stable compiler API, so this is the compiler that API Extractor writes the reports with.
const ts = createRequire(import.meta.resolve('@microsoft/api-extractor'))('typescript');

/** `in`: the program gives the value to Detent. `out`: Detent gives it to the program. */
type Flow = 'in' | 'out';

/** These pass both ways, but only one side makes them. A program may pass a `Runtime` on, and never builds one. */
const FIXED_FLOWS: Record<string, Flow> = {
  Runtime: 'out',
  Store: 'out',
  Config: 'in',
  Plugin_2: 'in',
};

/** A report leaves out `declare`. */
const MISSING_DECLARE = 1046;
const OPTIONS = {
  module: ts.ModuleKind.NodeNext,
  target: ts.ScriptTarget.ESNext,
  strict: true,
  types: ['node'],
};
const parsed = new Map();

function compile(reports: string[]) {
  const paths = reports.map((_, index) => join(import.meta.dirname, `report-${index}.d.ts`));
  const host = ts.createCompilerHost(OPTIONS);
  const { getSourceFile } = host;
  host.getSourceFile = (path, settings) => {
    if (paths.includes(path)) return ts.createSourceFile(path, reports[paths.indexOf(path)], settings);
    if (!parsed.has(path)) parsed.set(path, getSourceFile(path, settings));
    return parsed.get(path);
  };
  const program = ts.createProgram(paths, OPTIONS, host);
  const files = paths.map((path) => program.getSourceFile(path));
  // A name that does not resolve is `any`, which would be compatible with everything.
  const errors = files
    .flatMap((file) => program.getSemanticDiagnostics(file))
    .filter(({ code }) => code !== MISSING_DECLARE);
  if (errors.length > 0) throw new Error(ts.formatDiagnostics(errors, host));
  return { checker: program.getTypeChecker(), files };
}

const under = (step: string, breaks: string[]) => breaks.map((each) => step + each);
const fewest = (attempts: string[][]) => attempts.toSorted((a, b) => a.length - b.length).at(0);
const isOptional = (property) => Boolean(property.flags & ts.SymbolFlags.Optional);
const isObject = (type) => Boolean(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection));
const isImported = (type) =>
  Boolean(type.symbol?.flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.Class)) &&
  type.symbol.declarations[0].getSourceFile().fileName.includes('/node_modules/');

/** Each method gives the breaks between a released type and the present one, as `path: problem`. */
class Comparison {
  readonly #checker;
  readonly #known = new Map<string, string[]>();

  constructor(checker) {
    this.#checker = checker;
  }

  exports(was, is): string[] {
    const checker = this.#checker;
    const present = new Map(checker.getExportsOfModule(is).map((symbol) => [symbol.name, symbol]));
    const target = (symbol) =>
      symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
    return checker.getExportsOfModule(was).flatMap((symbol) => {
      if (!present.has(symbol.name)) return `.${symbol.name}: is no longer exported`;
      const pair = [symbol, present.get(symbol.name)].map(target);
      if (pair[0].flags & ts.SymbolFlags.Value) {
        const [old, now] = pair.map((each) => checker.getTypeOfSymbol(each));
        if (!(pair[1].flags & ts.SymbolFlags.Value)) return `.${symbol.name}: is no longer a value`;
        return under(`.${symbol.name}`, this.types(old, now, 'out'));
      }
      // The functions that use a type say which way it flows. By itself, it has to hold for one of the two.
      const [old, now] = pair.map((each) => checker.getDeclaredTypeOfSymbol(each));
      return under(`.${symbol.name}`, fewest([this.types(old, now, 'in'), this.types(old, now, 'out')])!);
    });
  }

  types(was, is, given: Flow): string[] {
    const flow = Object.hasOwn(FIXED_FLOWS, was.symbol?.name) ? FIXED_FLOWS[was.symbol.name] : given;
    const key = `${was.id} ${is.id} ${flow}`;
    if (was !== is && !this.#known.has(key)) {
      // A recursive type meets itself further down, where it adds no break.
      this.#known.set(key, []);
      this.#known.set(key, this.#compare(this.#concrete(was), this.#concrete(is), flow));
    }
    return this.#known.get(key) ?? [];
  }

  #concrete(type) {
    if (!(type.flags & ts.TypeFlags.Instantiable)) return type;
    const checker = this.#checker;
    // A released program gives no argument for a type parameter that is new, so it gets the default.
    return checker.getBaseConstraintOfType(type) ?? type.getDefault() ?? checker.getUnknownType();
  }

  #compare(was, is, flow: Flow): string[] {
    const checker = this.#checker;
    const [source, target] = flow === 'in' ? [was, is] : [is, was];
    if (was === is || target.flags & (ts.TypeFlags.Any | ts.TypeFlags.Unknown | ts.TypeFlags.Void)) return [];
    if (was.isUnion() || is.isUnion()) return this.#unions(was, is, flow);
    const changed = () => [`: was ${checker.typeToString(was)}, and is ${checker.typeToString(is)}`];
    if (!isObject(was) || !isObject(is)) return checker.isTypeAssignableTo(source, target) ? [] : changed();

    const areArrays = checker.isArrayType(was) && checker.isArrayType(is);
    if (areArrays && source.symbol.name === 'ReadonlyArray' && target.symbol.name === 'Array')
      return changed();
    if (areArrays || (was.objectFlags & ts.ObjectFlags.Reference && was.target === is.target)) {
      const now = checker.getTypeArguments(is);
      return checker.getTypeArguments(was).flatMap((old, index) => this.types(old, now[index], flow));
    }
    // The types of other packages are not Detent's to keep, and some of them expand without end.
    if (isImported(was) || isImported(is)) return checker.isTypeAssignableTo(source, target) ? [] : changed();
    return [...this.#properties(was, is, flow), ...this.#signatures(was, is, flow)];
  }

  /** The values of `type`, by which the members of a union of objects are told apart. */
  #tags(type): string[] {
    const property = isObject(type) && !isImported(type) && this.#checker.getPropertyOfType(type, 'type');
    const tag = property ? this.#checker.getTypeOfSymbol(property) : undefined;
    return (tag?.types ?? [tag]).flatMap((each) => (each?.isStringLiteral() ? each.value : []));
  }

  #unions(was, is, flow: Flow): string[] {
    const membersOf = (type) => (type.isUnion() ? type.types : [type]);
    const [before, after] = [was, is].map((type) =>
      membersOf(type).flatMap((member) => membersOf(this.#concrete(member))),
    );
    const name = (type) => this.#tags(type).join(', ') || this.#checker.typeToString(type);
    const areAlike = (old, now) =>
      isObject(old) && isObject(now)
        ? this.#tags(old).length === 0 || this.#tags(old).some((tag) => this.#tags(now).includes(tag))
        : this.types(old, now, flow).length === 0;
    const isOpen = (member) => member.isStringLiteral() || this.#tags(member).length > 0;

    // A program may compare an output with a literal, so such a member has to stay there too.
    const kept = before.filter((old) => flow === 'in' || isOpen(old));
    const lost = kept.flatMap((old) => {
      const attempts = after.filter((now) => areAlike(old, now)).map((now) => this.types(old, now, flow));
      return fewest(attempts) ?? `: has lost ${name(old)}`;
    });
    const added = after.filter((now) => flow === 'out' && !(isOpen(now) && before.some(isOpen)));
    const unexpected = added.flatMap((now) => {
      const attempts = before.filter((old) => areAlike(old, now)).map((old) => this.types(old, now, flow));
      return fewest(attempts) ?? `: may be ${name(now)}`;
    });
    return [...lost, ...unexpected];
  }

  #properties(was, is, flow: Flow): string[] {
    const checker = this.#checker;
    const [before, after] = [was, is].map(
      (type) =>
        new Map<string, object>(
          checker.getPropertiesOfType(type).map((property) => [property.name, property]),
        ),
    );
    const changed = [...before].flatMap(([name, old]) => {
      if (!after.has(name)) return `.${name}: is gone`;
      const [oldType, type] = [old, after.get(name)].map((property) => checker.getTypeOfSymbol(property));
      return under(`.${name}`, this.types(oldType, type, flow));
    });
    const demanded = [...after].flatMap(([name, now]) =>
      flow === 'in' && !isOptional(now) && (!before.has(name) || isOptional(before.get(name)))
        ? `.${name}: is required`
        : [],
    );
    const [oldValues, values] = [was, is].map((type) => type.getStringIndexType());
    if (oldValues && !values) return [': has lost its index signature'];
    return [...changed, ...demanded, ...(oldValues ? under('[]', this.types(oldValues, values, flow)) : [])];
  }

  #signatures(was, is, flow: Flow): string[] {
    return [ts.SignatureKind.Call, ts.SignatureKind.Construct].flatMap((kind) => {
      const [before, after] = [was, is].map((type) => this.#checker.getSignaturesOfType(type, kind));
      return before.flatMap(
        (old) => fewest(after.map((now) => this.#signature(old, now, flow))) ?? ': cannot be called',
      );
    });
  }

  #signature(was, is, flow: Flow): string[] {
    const parameters = was.parameters.flatMap(({ name }, index) => {
      if (index >= is.parameters.length) return `(${name}): is gone`;
      const [old, now] = [was, is].map((signature) => signature.getTypeParameterAtPosition(index));
      return under(`(${name})`, this.types(old, now, flow === 'in' ? 'out' : 'in'));
    });
    const needsMore = flow === 'out' && is.minArgumentCount > was.minArgumentCount;
    return [
      ...parameters,
      ...(needsMore ? ['(): needs more arguments'] : []),
      ...under('()', this.types(was.getReturnType(), is.getReturnType(), flow)),
    ];
  }
}

/**
 * For each of `reports`, what a program written against the `released` one can no longer do. It takes many, since
 * most of the time goes on the types that they all import.
 */
export function libraryBreaks(released: string, reports: string[]): string[][] {
  const { checker, files } = compile([released, ...reports]);
  const [before, ...afters] = files.map((file) => {
    const entryPoints = file.statements.filter(ts.isModuleDeclaration);
    return new Map<string, object>(
      entryPoints.map(({ name }) => [name.text, checker.getSymbolAtLocation(name)]),
    );
  });
  return afters.map((after: Map<string, object>) => {
    const comparison = new Comparison(checker);
    return [...before].flatMap(([name, was]) =>
      after.has(name) ? under(name, comparison.exports(was, after.get(name))) : `${name}: is gone`,
    );
  });
}
