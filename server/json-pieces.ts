/** An object's JSON, with each item of its lists as a piece of its own: the whole may be longer than a string can be. */
export function* jsonPieces(document: object): Generator<string> {
  yield '{';
  for (const [position, [key, value]] of Object.entries(document).entries()) {
    yield `${position > 0 ? ',' : ''}${JSON.stringify(key)}:`;
    if (!Array.isArray(value)) {
      yield JSON.stringify(value);
      continue;
    }
    yield '[';
    for (const [index, item] of value.entries()) yield `${index > 0 ? ',' : ''}${JSON.stringify(item)}`;
    yield ']';
  }
  yield '}';
}
