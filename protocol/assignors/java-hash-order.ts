/**
 * The order in which a java.util.HashMap yields these keys, had they been put in the order given.
 * The Java client settles some ties by it. A bucket of over eight keys, which Java reorders, is not modelled.
 */
export function inJavaHashOrder<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  let capacity = 16;
  while (items.length > capacity * 0.75) capacity *= 2;
  const buckets = new Array<T[] | undefined>(capacity);
  for (const item of items) {
    const key = keyOf(item);
    let hash = 0;
    for (let i = 0; i < key.length; i++) hash = (Math.imul(hash, 31) + key.charCodeAt(i)) | 0;
    const index = (hash ^ (hash >>> 16)) & (capacity - 1);
    const bucket = buckets[index];
    if (bucket) bucket.push(item);
    else buckets[index] = [item];
  }
  const ordered: T[] = [];
  for (const bucket of buckets) if (bucket) for (const item of bucket) ordered.push(item);
  return ordered;
}
