import { parseAllDocuments, stringify } from "yaml";
import type { Tree } from "../../tree.ts";
import { parseYaml } from "../../yaml-tree.ts";
import { type Edit, type Entry, type Place, printEdits, type Section } from "../entry.ts";
import { type Data, flatten, withEdits } from "./nested.ts";

/** Maven replaces a token such as `@project.name@` during the build. Until then it is not valid YAML. */
function quoteMavenTokens(text: string): string {
  return text.replace(/([:-] +)(@[\w.-]+@[^\s'"]*)/g, "$1'$2'");
}

export function yamlDocuments(text: string, place: Place): Tree[] {
  return parseYaml(quoteMavenTokens(text), place, 0);
}

export function printYaml(data: unknown): string {
  return stringify(data, { lineWidth: 0 });
}

/** Comments are lost and aliases are expanded, so that a change reaches no other user of an anchor. */
export function changeYaml(text: string, document: number, change: (root: Data) => void): string {
  const documents = parseAllDocuments(quoteMavenTokens(text), { merge: true, logLevel: "silent" })
    .map((parsed): Data | null => JSON.parse(JSON.stringify(parsed.toJS({ maxAliasCount: -1 }))))
    .filter((root) => root !== null);
  change(documents[document] ?? {});
  return documents.map(printYaml).join("---\n");
}

export function yamlSection(document: number, title: string | null, base: string[] = []): Section {
  const fromRoot = (edits: Edit[]): Edit[] => edits.map((edit) => ({ ...edit, path: [...base, ...edit.path] }));
  return {
    syntax: "yaml",
    title,
    print: (edits) => printEdits(fromRoot(edits), "#", (values) => printYaml(withEdits({}, values))),
    apply: (fileText, edits) => changeYaml(fileText, document, (root) => withEdits(root, fromRoot(edits))),
  };
}

export function yamlEntries(documents: Tree[]): Entry[] {
  return documents.flatMap((tree, index) =>
    flatten(tree, [], yamlSection(index, documents.length > 1 ? `document ${index + 1}` : null)),
  );
}

export function readYaml(text: string, place: Place): Entry[] {
  return yamlEntries(yamlDocuments(text, place));
}
