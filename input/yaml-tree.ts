import {
  CST,
  type ErrorCode,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type ParsedNode,
  parseAllDocuments,
} from "yaml";
import { LIMITS } from "./limits.ts";
import { entriesOf, itemsOf, refuse, type Tree } from "./tree.ts";
import { overLimit, quote } from "./wording.ts";

const TOO_DEEP = `nested deeper than the limit of ${LIMITS.yamlDepth} levels`;
const tooManyValues = (): string => overLimit("values, with aliases expanded", LIMITS.yamlValues);
const tooManyAliases = (): string => overLimit("aliases", LIMITS.yamlAliases);

// The parser's own messages may quote the source, which can contain a password.
const SYNTAX_ERRORS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "a backslash in double quotes starts no known escape; use single quotes",
  BAD_INDENT: "the indentation is wrong, or a bracket above is not closed",
  BAD_SCALAR_START: "a value that starts with this character needs quotes",
  BLOCK_AS_IMPLICIT_KEY: "the indentation is wrong, or a value with a colon in it needs quotes",
  MISSING_CHAR: "a closing quote or bracket, a comma, a colon or a space is missing",
  MULTILINE_IMPLICIT_KEY: "a key lacks its colon and space, or the indentation is wrong",
  RESOURCE_EXHAUSTION: TOO_DEEP,
  TAB_AS_INDENT: "indent with spaces, not tabs",
};

/**
 * Checks the limits on the tokens, because parsing an oversized file would take seconds. The counts never exceed the
 * true ones. `TreeBuilder` checks what indentation and aliases add.
 */
function checkLimitsOnTokens(text: string, place: (line: number) => string): void {
  const brackets: string[] = [];
  let [line, dashes, values, aliases] = [1, 0, 0, 0];
  let type: CST.TokenType | null = null;
  for (const token of new Lexer().lex(text)) {
    // The token after a scalar marker is the scalar's text, even if it looks like syntax.
    type = type === "scalar" ? null : CST.tokenType(token);
    if (type === "flow-seq-start" || type === "flow-map-start") brackets.push(token);
    else if (type === "flow-seq-end" || type === "flow-map-end") brackets.pop();
    else if (type === "flow-error-end") brackets.length = 0;
    else if (type === "seq-item-ind" || type === "explicit-key-ind") dashes++;
    else if (type === "alias") aliases++;
    const inFlowMap = brackets.at(-1) === "{";
    if (type === "seq-item-ind" || type === "doc-start" || (type === "map-value-ind" && !inFlowMap) || type === "comma")
      values++;
    if (brackets.length + dashes > LIMITS.yamlDepth + 1) refuse({ where: place(line) }, TOO_DEEP);
    if (values > LIMITS.yamlValues) refuse({ where: place(line) }, tooManyValues());
    if (aliases > LIMITS.yamlAliases) refuse({ where: place(line) }, tooManyAliases());
    if (type === "newline" || type === "comma") dashes = 0;
    if (token.includes("\n")) line += token.split("\n").length - 1;
  }
}

/** One tree for each document that is not empty. `place` names a line for messages. */
export function parseYaml(text: string, place: (line: number) => string, layer: number): Tree[] {
  checkLimitsOnTokens(text, place);
  const lineCounter = new LineCounter();
  const whereIs = (offset: number): string => place(lineCounter.linePos(offset).line);
  // `TreeBuilder` checks for duplicate keys itself, because it does so in linear time and can name the key.
  const options = { lineCounter, prettyErrors: false, uniqueKeys: false, schema: "core", resolveKnownTags: false };
  const documents = parseAllDocuments(text, options);
  const builder = new TreeBuilder(whereIs, layer);
  return documents
    .map(({ errors: [error], contents }) => {
      if (error === undefined) return builder.build(contents, whereIs(contents?.range[0] ?? 0), 0);
      const where = whereIs(Math.min(error.pos[0], text.trimEnd().length));
      return refuse({ where }, `broken YAML: ${SYNTAX_ERRORS[error.code] ?? "unexpected text"}`);
    })
    .filter((tree) => tree.value !== null);
}

class TreeBuilder {
  readonly #whereIs: (offset: number) => string;
  readonly #layer: number;
  readonly #anchors = new Map<string, ParsedNode>();
  readonly #aliases = new Map<ParsedNode, ParsedNode>();
  #values = 0;

  constructor(whereIs: (offset: number) => string, layer: number) {
    this.#whereIs = whereIs;
    this.#layer = layer;
  }

  build(node: ParsedNode | null, where: string, depth: number): Tree {
    if (depth > LIMITS.yamlDepth) refuse({ where }, TOO_DEEP);
    if (++this.#values > LIMITS.yamlValues) refuse({ where }, tooManyValues());
    if (node?.anchor !== undefined) this.#anchors.set(node.anchor, node);
    const source = isAlias(node) ? this.#follow(node, node.source, where) : node;
    return { where, layer: this.#layer, value: this.#valueOf(source, depth + 1) };
  }

  #follow(alias: ParsedNode, name: string, where: string): ParsedNode {
    const source = this.#aliases.get(alias) ?? this.#anchors.get(name);
    if (source === undefined) refuse({ where }, "broken YAML: no such anchor; a value that starts with * needs quotes");
    this.#aliases.set(alias, source);
    return source;
  }

  #valueOf(node: ParsedNode | null, depth: number): Tree["value"] {
    if (isScalar(node)) return node.value === null ? null : node.source;
    if (isSeq(node)) return node.items.map((item) => this.build(item, this.#whereIs(item.range[0]), depth));
    if (!isMap(node)) return null;
    const entries = new Map<string, Tree>();
    const inherited: Tree[] = [];
    for (const { key, value } of node.items) {
      const where = this.#whereIs(key.range[0]);
      if (!isScalar(key)) refuse({ where }, templateIn(key) ?? "a key must be plain text");
      if (entries.has(key.source)) refuse({ where }, `duplicate key ${quote(key.source)}`);
      const entry = this.build(value, where, depth);
      if (key.source === "<<") inherited.push(...itemsOf(entry));
      else entries.set(key.source, entry);
    }
    for (const [key, entry] of inherited.flatMap((tree) => [...entriesOf(tree)])) {
      if (!entries.has(key)) entries.set(key, entry);
    }
    return entries;
  }
}

/** YAML reads Helm's `{{ .Values.size }}` as a map whose key is a map. */
function templateIn(key: ParsedNode): string | undefined {
  const inner = isMap(key) && key.flow ? key.items[0]?.key : undefined;
  const name = isScalar(inner) ? /^\.[\w.]+/.exec(String(inner.value))?.[0] : undefined;
  return name && `unresolved placeholder {{ ${name} }}; put its value in its place`;
}
