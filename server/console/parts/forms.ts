/** A submit handler that keeps the page where it is. */
export function submitted(work: () => void): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    work();
  };
}

/** A `ref`. The `autofocus` attribute works only once in a page's life. */
export function focusOnMount(element: HTMLElement | null): void {
  if (element) queueMicrotask(() => element.focus());
}

/** Enter sends, and Shift+Enter breaks the line. An Enter that ends an IME composition does neither. */
export function submitOnEnter(event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }): void {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

/** What a person typed as JSON. An empty field gives nothing. */
export function parsedJson(text: string, what: string): unknown {
  try {
    return text.trim() === '' ? undefined : JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} must be JSON. ${error instanceof Error ? error.message : ''}`, { cause: error });
  }
}
