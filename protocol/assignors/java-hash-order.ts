/**
 * The order in which a java.util.HashMap yields these keys, had they been put in the order given.
 * The Java client settles some ties by it. A bucket of over eight keys, which Java reorders, is not modelled.
 */
export function inJavaHashOrder<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  let capacity = 16;
  while (items.length > capacity * 0.75) capacity *= 2;
  const bucketOf = (item: T): number => {
    const hash = javaHashCode(keyOf(item));
    return (hash ^ (hash >>> 16)) & (capacity - 1);
  };
  return items.toSorted((a, b) => bucketOf(a) - bucketOf(b));
}

function javaHashCode(text: string): number {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 31) + text.charCodeAt(i)) | 0;
  return hash;
}
