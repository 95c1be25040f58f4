// Reads what report/html.ts packed.

export async function unpack<Data>(text: string): Promise<Data> {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Null if the file holds nothing under this id. */
export function storedText(id: string): string | null {
  return document.getElementById(`data-${id}`)?.textContent ?? null;
}
