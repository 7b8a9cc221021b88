// Compares two reports of the routes. A request that was valid has to stay valid, and a response has to keep its
// fields and their types. A response may gain fields, and members of an enum or of a tagged union.

/** `in` is a request, and `out` a response. */
type Flow = 'in' | 'out';

const LOWER_BOUNDS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties'];
const UPPER_BOUNDS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties'];

const under = (step: string, breaks: string[]) => breaks.map((each) => step + each);
const fewest = (attempts: string[][]) => attempts.toSorted((a, b) => a.length - b.length).at(0);

/** A report has a line with a name, and then a line of JSON. Each `$ref` becomes the schema that it names. */
function routesOf(report: string) {
  const shapes = new Map([...report.matchAll(/^(\S.*)\n {2}(.*)$/gm)].map(([, name, json]) => [name, json]));
  const parse = (json: string) =>
    JSON.parse(json, (_, value) => (value?.$ref ? parse(shapes.get(value.$ref.split('/').at(-1))!) : value));
  return new Map([...shapes].flatMap(([name, json]) => (name.includes(' /') ? [[name, parse(json)]] : [])));
}

/** A schema's alternatives, each of one type. */
function membersOf(schema) {
  const members = schema.oneOf ?? schema.anyOf;
  if (members) return members.flatMap(membersOf);
  return [schema.type].flat().map((type) => ({ ...schema, type }));
}

const tagOf = ({ properties }) => properties?.type?.enum?.[0];
const nameOf = (member) => tagOf(member) ?? member.type ?? 'any value';

function schemaBreaks(was, is, flow: Flow): string[] {
  const [before, after] = [was, is].map(membersOf);
  const areAlike = (old, now) => {
    const [source, target] = flow === 'in' ? [old, now] : [now, old];
    if (target.type === undefined || (source.type === 'integer' && target.type === 'number')) return true;
    return old.type === now.type && (!tagOf(old) || now.properties?.type?.enum?.includes(tagOf(old)));
  };
  const compare = (old, now) => (areAlike(old, now) ? [memberBreaks(old, now, flow)] : []);
  const lost = before
    .filter((old) => flow === 'in' || tagOf(old))
    .flatMap((old) => fewest(after.flatMap((now) => compare(old, now))) ?? `: has lost ${nameOf(old)}`);
  const unexpected = after
    .filter((now) => flow === 'out' && !(tagOf(now) && before.some(tagOf)))
    .flatMap((now) => fewest(before.flatMap((old) => compare(old, now))) ?? `: may be ${nameOf(now)}`);
  return [...lost, ...unexpected];
}

function narrowings(was, is): string[] {
  return [
    ...LOWER_BOUNDS.filter((key) => is[key] > (was[key] ?? -Infinity)),
    ...UPPER_BOUNDS.filter((key) => is[key] < (was[key] ?? Infinity)),
    ...['pattern', 'format', 'multipleOf'].filter((key) => key in is && is[key] !== was[key]),
    ...(is.enum && !was.enum ? ['enum'] : []),
    ...(is.additionalProperties === false && was.additionalProperties !== false
      ? ['additionalProperties']
      : []),
  ].map((key) => `: has a stricter ${key}`);
}

function memberBreaks(was, is, flow: Flow): string[] {
  if ((flow === 'in' ? is : was).type === undefined) return [];
  const onlyIn = (list: string[] = [], other: string[] = []) => list.filter((each) => !other.includes(each));
  const fields = Object.entries(was.properties ?? {}).flatMap(([name, old]) =>
    is.properties?.[name]
      ? under(`.${name}`, schemaBreaks(old, is.properties[name], flow))
      : `.${name}: is gone`,
  );
  const elements = ['items', 'additionalProperties']
    .filter((key) => was[key] instanceof Object && is[key] instanceof Object)
    .flatMap((key) => under('[]', schemaBreaks(was[key], is[key], flow)));
  const values = is.enum ? onlyIn(was.enum, is.enum).map((value) => `: has lost ${value}`) : [];
  const promises =
    flow === 'in'
      ? [...onlyIn(is.required, was.required).map((name) => `.${name}: is required`), ...narrowings(was, is)]
      : [
          ...onlyIn(was.required, is.required)
            .filter((name) => is.properties?.[name])
            .map((name) => `.${name}: may be absent`),
          ...(was.format && was.format !== is.format ? [`: is no longer a ${was.format}`] : []),
        ];
  return [...fields, ...elements, ...values, ...promises];
}

function contentBreaks(was, is, flow: Flow): string[] {
  return Object.entries<{ schema: object }>(was?.content ?? {}).flatMap(([type, { schema }]) =>
    is?.content?.[type] ? schemaBreaks(schema, is.content[type].schema, flow) : `: has lost ${type}`,
  );
}

/** A route's parameters, as the schema of one object. */
function parametersOf({ parameters = [] }) {
  const keyOf = (parameter) => `${parameter.in}.${parameter.name}`;
  return {
    type: 'object',
    properties: Object.fromEntries(parameters.map((parameter) => [keyOf(parameter), parameter.schema])),
    required: parameters.filter(({ required }) => required).map(keyOf),
  };
}

/** Any one entry of `security` lets a caller in, and an empty list lets everyone in. */
function admits({ security = [] }, credentials = {}): boolean {
  const isMet = (entry) =>
    Object.entries<string[]>(entry).every(
      ([scheme, scopes]) =>
        scheme in credentials && scopes.every((scope) => credentials[scheme].includes(scope)),
    );
  return security.length === 0 || security.some(isMet);
}

function routeBreaks(was, is): string[] {
  const callers = was.security?.length ? was.security : [{}];
  return [
    ...(was.operationId === is.operationId ? [] : [': has another operationId']),
    ...(callers.every((caller) => admits(is, caller)) ? [] : [': needs another scope']),
    ...under(' parameters', schemaBreaks(parametersOf(was), parametersOf(is), 'in')),
    ...(is.requestBody?.required && !was.requestBody?.required ? [' body: is required'] : []),
    ...under(' body', contentBreaks(was.requestBody, is.requestBody, 'in')),
    ...Object.entries(was.responses).flatMap(([status, old]) =>
      under(
        ` ${status}`,
        status in is.responses ? contentBreaks(old, is.responses[status], 'out') : [': is gone'],
      ),
    ),
  ];
}

/** What a client written against the `released` report could do, and cannot with the `present` one. */
export function routesBreaks(released: string, present: string): string[] {
  const routes = routesOf(present);
  return [...routesOf(released)].flatMap(([name, was]) =>
    under(name, routes.has(name) ? routeBreaks(was, routes.get(name)) : [': is gone']),
  );
}
