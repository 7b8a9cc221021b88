/** A page of results stays under the 24,000 characters that a model is shown uncut. */
export const MAX_RESULT_CHARS = 22_000;
