// Finds keys and their values in a piece of code. It knows quotes, comments and brackets, but no language's grammar.

export interface Pair {
  /** The labels of the braces around it, and then its key. */
  path: string[];
  /** The key as it is typed, with its quotes. */
  typedKey: string;
  start: number;
  valueStart: number;
  end: number;
  /** Whether the value is a map, whose own pairs follow. */
  opensMap: boolean;
}

const STRING = /"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`\n]*`/.source;
const STRING_OR_COMMENT = new RegExp(`${STRING}|(\\/\\*[^]*?(?:\\*\\/|$)|(?:\\/\\/|#).*|"""[^]*?(?:"""|$))`, "g");
const TOKEN = new RegExp(`${STRING}|[\\w$]+(?:\\.[\\w$]+)*|\\S|\\n`, "g");
const KAFKA_KEY = /^(["'][a-z]+(\.[a-z]+)+["']|([\w.]+\.)?[A-Z_]+_CONFIG)$/;
/** A map or a call may also part a Kafka key from its value in these ways. */
const AFTER_KAFKA_KEY = /\s*(,|\] *=(?!=)|=>|->|to\b|:|=(?!=))\s*/y;
const AFTER_NAME = / *(=>|:(?![:=])|=(?![=>]))\s*/y;
const OTHER_CLIENT = /producer|admin/i;
const LONGEST_VALUE_TOKENS = 200;
const LONGEST_LINE = 200;

/** Comments become spaces, so that all offsets stay as they are. */
export function withoutComments(text: string): string {
  return text.replace(STRING_OR_COMMENT, (whole, comment?: string) => (comment ? whole.replace(/./g, " ") : whole));
}

/** The start of the line, up to this offset. */
export function textBefore(code: string, offset: number): string {
  return code.slice(Math.max(0, offset - LONGEST_LINE), offset).replace(/^.*\n/s, "");
}

function valueEnd(code: string, start: number): number {
  const tokens = new RegExp(TOKEN);
  tokens.lastIndex = start;
  let [depth, end] = [0, start];
  for (let count = 0; count < LONGEST_VALUE_TOKENS; count++) {
    const token = tokens.exec(code)?.[0];
    if (token === undefined || (depth === 0 && /^[,;)\]}]$/.test(token))) break;
    // An expression goes on in the next line if an operator ends this line or starts that one.
    const goesOn = /[-+*/|&?:]/.test(code.charAt(end - 1)) || /^\s*([+*/|&?:]|or |if )/.test(code.slice(end, end + 80));
    if (token === "\n" && depth === 0 && !goesOn) break;
    if ("([{".includes(token)) depth++;
    if (")]}".includes(token)) depth--;
    if (token !== "\n") end = tokens.lastIndex;
  }
  return end;
}

/** `ConsumerConfig.GROUP_ID_CONFIG` is group.id, and `config.GroupId` is GroupId. */
function keyOf(typedKey: string): string {
  if (/^["'`]/.test(typedKey)) return typedKey.slice(1, -1);
  const name = typedKey.replace(/.*\./, "");
  return KAFKA_KEY.test(typedKey)
    ? name
        .replace(/_CONFIG$/, "")
        .replaceAll("_", ".")
        .toLowerCase()
    : name;
}

/** `code` has no comments. */
export function pairsOf(code: string, deepest: number): Pair[] {
  const pairs: Pair[] = [];
  /** One for each open bracket. Most brackets have no label. */
  const labels: (string | null)[] = [];
  for (const { 0: token, index: start } of code.matchAll(TOKEN)) {
    const last = pairs.at(-1);
    if ("([{".includes(token)) {
      const isMapOfKey = last?.opensMap && last.valueStart === start && !code.slice(last.start, start).includes("=");
      const ofOtherClient = OTHER_CLIENT.test(textBefore(code, start).replace(/.*[,;})]/, ""));
      const ofLineAbove = /(producer|admin)\w*(\(\))?\s*$/i.test(code.slice(Math.max(0, start - 80), start));
      labels.push(isMapOfKey ? keyOf(last.typedKey) : ofOtherClient || ofLineAbove ? "producer" : null);
    }
    if (")]}".includes(token)) labels.pop();
    const separator = KAFKA_KEY.test(token) ? AFTER_KAFKA_KEY : AFTER_NAME;
    separator.lastIndex = start + token.length;
    if (!/^["'A-Za-z]./.test(token) || !separator.test(code)) continue;
    // In get("key", 5) the code reads a setting, and does not give one.
    if (/\b(get\w*|fetch)\( *$/i.test(textBefore(code, start))) continue;
    const valueStart = separator.lastIndex;
    const parents = labels.slice(0, deepest).filter((label) => label !== null);
    if (OTHER_CLIENT.test(token.replace(/["'].*|[^.]*$/, ""))) parents.push("producer");
    const [end, opensMap] = [valueEnd(code, valueStart), code[valueStart] === "{"];
    pairs.push({ path: [...new Set(parents), keyOf(token)], typedKey: token, start, valueStart, end, opensMap });
  }
  return pairs;
}
