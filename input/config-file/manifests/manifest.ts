// What Kubernetes, Compose and Helm files share: they hold several programs, each with variables and embedded files.
import { child, entriesOf, itemsOf, type Tree } from "../../tree.ts";
import { type Edit, type Entry, entryOf, printEdits, type Section } from "../entry.ts";
import { READERS, syntaxOf } from "../formats/detect.ts";
import { descend, withEdits } from "../formats/nested.ts";
import { changeYaml, printYaml } from "../formats/yaml.ts";

/** How the replicas are deployed. Null is what the manifest does not tell. */
export interface Deployment {
  replicas: number | null;
  /** Whether a replica's successor has its name. */
  names: "stable" | "fresh" | null;
  /** These two are a count or a percentage, such as `1` or `25%`. */
  maxSurge: string | null;
  maxUnavailable: string | null;
  /** From SIGTERM until SIGKILL. */
  gracePeriodMs: number | null;
  livenessProbe?: ProbeTimings;
}

/** A manifest says when a probe gives up, but not what it checks. */
export interface ProbeTimings {
  where: string;
  periodMs: number;
  failureThreshold: number;
  /** Set if the probe has a grace period of its own. */
  gracePeriodMs: number | null;
}

/** A container or a service, or all of a plain file. */
export interface Program {
  name: string;
  /** Those that give way come first. */
  entries: Entry[];
  /** A function, so that a fault in another program's manifest does not matter. */
  deployment(): Deployment | null;
  warnings: string[];
}

/** A value in a manifest, with the way to it. */
export interface Node {
  tree: Tree;
  document: number;
  path: string[];
}

export function rootsOf(documents: Tree[]): Node[] {
  return documents.map((tree, document) => ({ tree, document, path: [] }));
}

export function nodeAt(node: Node | undefined, ...keys: string[]): Node | undefined {
  const tree = keys.reduce(child, node?.tree);
  return node && tree && { tree, document: node.document, path: [...node.path, ...keys] };
}

export function textAt(node: Node | undefined, ...keys: string[]): string | undefined {
  const value = nodeAt(node, ...keys)?.tree.value;
  return typeof value === "string" ? value : undefined;
}

/** The items of a list or the values of a map. */
export function childrenOf(node: Node | undefined): Node[] {
  const keys = Array.isArray(node?.tree.value) ? itemsOf(node.tree).keys() : entriesOf(node?.tree).keys();
  return [...keys].flatMap((key) => nodeAt(node, String(key)) ?? []);
}

export function nameOf(node: Node): string {
  return node.path.at(-1) ?? "";
}

/** Variables are written as a map, as Kubernetes' list of names and values, or as Compose's list of `NAME=value`. */
type Layout = "map" | "objects" | "assignments";

export function layoutOf({ tree }: Node): Layout {
  if (!Array.isArray(tree.value)) return "map";
  return typeof tree.value[0]?.value === "string" ? "assignments" : "objects";
}

const POD_NAME = { name: "POD_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } };

export function variablesSection(holder: Omit<Node, "tree">, layout: Layout, title: string | null): Section {
  const asText = (edits: Edit[]): Edit[] =>
    edits.map(({ path, value }) => ({ path, value: value === null ? null : String(value) }));
  const itemsFor = (edits: Edit[]): unknown[] => {
    const values = asText(edits).filter(({ value }) => value !== null);
    if (layout === "assignments") return values.map(({ path, value }) => `${path[0]}=${value}`);
    // Kubernetes expands only the variables that stand earlier in the list.
    const needed = values.some(({ value }) => String(value).includes("$(POD_NAME)")) ? [POD_NAME] : [];
    return [...needed, ...values.map(({ path, value }) => ({ name: path[0], value }))];
  };
  const nameIn = (item: unknown): unknown =>
    typeof item === "string" ? item.split("=")[0] : (item as { name?: string } | null)?.name;
  const key = holder.path.at(-1);
  return {
    syntax: "env",
    title,
    expandsPodName: layout === "objects",
    print: (edits) =>
      printEdits(edits, "#", (values) => {
        const variables = layout === "map" ? withEdits({}, asText(values)) : itemsFor(values);
        return printYaml(key === undefined ? variables : { [key]: variables });
      }),
    apply: (fileText, edits) =>
      changeYaml(fileText, holder.document, (root) => {
        const old = descend(root, holder.path);
        if (layout === "map") return void withEdits(old, asText(edits));
        const added = itemsFor(edits);
        const replaced = [...edits.map(({ path }) => path[0]), ...added.map(nameIn)];
        const items = [...Object.values(old).filter((item) => !replaced.includes(nameIn(item))), ...added];
        if (Array.isArray(old)) old.splice(0, old.length, ...items);
        else descend(root, holder.path.slice(0, -1))[String(key)] = items;
      }),
  };
}

/** What a variable of Kubernetes' list holds. `lookUp` finds a key of a ConfigMap in the same file. */
function valueOfObject(item: Node, lookUp: (map: string, key: string) => string | undefined): Partial<Entry> {
  const from = nodeAt(item, "valueFrom");
  if (from === undefined) return { value: textAt(item, "value") ?? "" };
  const field = textAt(from, "fieldRef", "fieldPath") ?? "";
  if (/^metadata\.name$|pod-(index|name)/.test(field)) return { value: `\${HOSTNAME}` };
  if (/^(metadata\.uid|status\.podIP)$/.test(field)) return { value: `\${random.uuid}` };
  const value = lookUp(textAt(from, "configMapKeyRef", "name") ?? "", textAt(from, "configMapKeyRef", "key") ?? "");
  if (value !== undefined) return { value };
  const source = nodeAt(from, "secretKeyRef") ? "a Secret, which the lab never reads" : "outside this file";
  return { value: "unknown", unknown: `takes its value from ${source}` };
}

export function variablesOf(
  holder: Node | undefined,
  section: Section,
  lookUp: (map: string, key: string) => string | undefined = () => undefined,
): Entry[] {
  return childrenOf(holder).map((item) => {
    const { value, where } = item.tree;
    const layout = layoutOf(holder as Node);
    if (layout === "objects")
      return { ...entryOf([textAt(item, "name") ?? ""], "", where, section), ...valueOfObject(item, lookUp) };
    const [name = "", ...rest] = layout === "map" ? [nameOf(item), textAt(item)] : String(value).split("=");
    const entry = entryOf([name], rest.join("="), where, section);
    return rest[0] === undefined ? { ...entry, unknown: "takes its value from outside this file" } : entry;
  });
}

export function isEmbeddedFile(node: Node): boolean {
  return /\.(properties|ya?ml|json|env)$/.test(nameOf(node)) && textAt(node) !== undefined;
}

/** The entries of a file that a manifest holds as text. Files that cannot be about a consumer are not parsed. */
export function embeddedEntries(node: Node, owner: string | null): Entry[] {
  const [text, name] = [textAt(node) ?? "", nameOf(node)];
  if (!/kafka|consumer|group.?id|max.?poll|session.?timeout|messaging|profiles/i.test(text)) return [];
  if (/producer|admin|^log/i.test(name)) return [];
  const profile = /^application-(.+)\.\w+$/.exec(name)?.[1];
  const sections = new Map<Section, Section>();
  const outerOf = (inner: Section): Section => ({
    ...inner,
    title: [inner.title, name, owner].filter((part) => part !== null).join(" of "),
    ...(profile !== undefined && { profile }),
    apply: (fileText, edits) =>
      changeYaml(fileText, node.document, (root) => {
        const parent = descend(root, node.path.slice(0, -1));
        parent[name] = inner.apply(String(parent[name]), edits);
      }),
  });
  const place = (line: number): string => node.tree.where.replace(/\d+$/, (first) => String(Number(first) + line));
  return READERS[syntaxOf(text, name)](text, place).map((entry) => {
    const section = sections.get(entry.section) ?? outerOf(entry.section);
    sections.set(entry.section, section);
    return { ...entry, section };
  });
}

/** A profile's file outranks the plain one. */
export function inOrderOfProfiles(entries: Entry[]): Entry[] {
  return entries.toSorted((a, b) => Number("profile" in a.section) - Number("profile" in b.section));
}

/** A program's arguments, as one entry, so that settings in them can be noticed. */
export function commandLineOf(program: Node, section: Section): Entry[] {
  return ["command", "args", "entrypoint"].flatMap((key) => {
    const node = nodeAt(program, key);
    const words = itemsOf(node?.tree).map(({ value }) => String(value));
    return node ? [entryOf([key], words.join(" "), node.tree.where, section)] : [];
  });
}
