export function append<Key, Value>(map: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = map.get(key);
  if (list) list.push(value);
  else map.set(key, [value]);
}

export function getOrAdd<Key, Value>(map: Map<Key, Value>, key: Key, create: () => NoInfer<Value>): Value {
  if (!map.has(key)) map.set(key, create());
  return map.get(key) as Value;
}

export function groupBy<Key, Item>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) append(groups, keyOf(item), item);
  return groups;
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** The first of the items that score highest. */
export function highest<Item>(items: Item[], score: (item: Item) => number): Item | undefined {
  return items.reduce<Item | undefined>(
    (best, item) => (best !== undefined && score(best) >= score(item) ? best : item),
    undefined,
  );
}
