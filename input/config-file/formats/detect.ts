// Tells which syntax a text has, and refuses by name those that the lab does not read.
import { refuse } from "../../tree.ts";
import type { Entry, Place, Syntax } from "../entry.ts";
import { PASTE_INSTEAD } from "../frameworks/unsupported.ts";
import { readCode } from "./code.ts";
import { readEnv } from "./env.ts";
import { LOG_HEADER, readJavaLog } from "./java-log.ts";
import { isJson, readJson } from "./json.ts";
import { readProperties } from "./properties.ts";
import { readYaml } from "./yaml.ts";

export const READERS: Record<Syntax, (text: string, place: Place) => Entry[]> = {
  properties: readProperties,
  "java-log": readJavaLog,
  yaml: readYaml,
  env: readEnv,
  json: readJson,
  code: readCode,
};

const EXTENSIONS: [RegExp, Syntax][] = [
  [/\.json[5c]?$/i, "json"],
  [/\.ya?ml$/i, "yaml"],
  [/\.(py|[cm]?[jt]s|java|kts?|scala|cs|go|rb|rs|php|c|cc|cpp)$/i, "code"],
];

/** A line of the log's block, pasted without its header. */
const PREFIXED_LOG_LINE = /^[^\s#!][^=\n]{0,200}\s(?:group\.id|max\.poll\.records|session\.timeout\.ms) = /m;

const SIGNS_OF_CODE = [
  // put("group.id", …), config["group.id"] = … and {"group.id": …
  /[([{]\s{0,80}["'][a-z]+(\.[a-z]+)+["'] *(,|\] *=|:|=>|to )/,
  // An item of a map, with a comma after it.
  /^[ \t]*["'][a-z]+(\.[a-z]+)+["'] *(:|=>|,|to ).*, *((#|\/\/).*)?$/m,
  /\bConsumerConfig\.[A-Z_]+_CONFIG\b/,
  // sessionTimeout: 20000, or SessionTimeoutMs = 20000;
  /^[ \t]*(\w+\.)?([A-Za-z][a-z]+([A-Z][a-z]+)+|[a-z]+(_[a-z]+)+) *[:=].*[,;] *((#|\/\/).*)?$/m,
  /(\.consumer|Consumer|ConfigMap)[({]|\bnew ConsumerConfig\b/,
];

const OTHER_FORMATS: [name: string, extension: RegExp, sign: RegExp][] = [
  ["HOCON, or another format of named blocks", /\.hocon$/i, /^[ \t]*[\w.-]+ *\{ *$|\$\{\?\w/m],
  ["XML", /\.xml$/i, /^\s*<[?\w]/],
  ["TOML, or INI with several sections", /\.toml$/i, /^\[[\w.-]+\] *$[\s\S]*?^\[[\w.-]+\] *$/m],
];

/** The content counts as well as the name, since a paste has no name. */
export function syntaxOf(text: string, fileName: string): Syntax {
  const uncommented = text.replace(/^[ \t]*(#|\/\/).*/gm, "");
  if (LOG_HEADER.test(text.replace(/^#.*/gm, ""))) return "java-log";
  const named = EXTENSIONS.find(([extension]) => extension.test(fileName))?.[1];
  if (named === "json" || named === "code") return named;
  if (/^(\{(?!\{)|\[\s*\{|\/\*)/.test(uncommented.trimStart())) return isJson(text) ? "json" : "code";
  if (named === "yaml") return named;
  if (/\.properties$/i.test(fileName)) return "properties";
  if (/^(apiVersion: |(spring|services|env): *$)/m.test(text)) return "yaml";
  if (SIGNS_OF_CODE.some((sign) => sign.test(uncommented))) return "code";
  for (const [name, extension, sign] of OTHER_FORMATS) {
    if (extension.test(fileName) || sign.test(uncommented)) {
      refuse({ where: fileName }, `this is ${name}, which the lab does not read. ${PASTE_INSTEAD}`);
    }
  }
  if (PREFIXED_LOG_LINE.test(text)) return "java-log";
  if (/^[ \t]*%?[a-z]+\.[\w.-]+ *=/m.test(text) && !/^[ \t]*[\w-]+: *$/m.test(text)) return "properties";
  if (/^[ \t]*[\w.-]+: *(#.*)?\n+[ -]+\S|^[\w.-]+: *\{|^[ \t]*(- name|[A-Z\d]+_\w+): /m.test(text)) return "yaml";
  return /^[ \t]*(export +)?[A-Z][A-Za-z\d]*_\w+ *=/m.test(text) ? "env" : "properties";
}
