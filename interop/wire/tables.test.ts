// The lab's field tables against the message definitions in Kafka's client jar.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import JSON5 from "json5";
import { afterAll, beforeAll, expect, test } from "vitest";
import { NO_TOPIC_ID } from "../../protocol/messages.ts";
import { KAFKA_APIS } from "../../protocol/wire/apis.ts";
import type { Field, Shape } from "../../protocol/wire/fields.ts";
import { UNUSED } from "../../protocol/wire/refused-apis.ts";
import { kafkaClasspath } from "../kafka/classpath.ts";

const folder = mkdtempSync(join(tmpdir(), "kafka-messages-"));

beforeAll(async () => {
  const jars = dirname((await kafkaClasspath()).split(delimiter).at(-1));
  const jar = readdirSync(jars).find((file) => /^kafka-clients-[\d.]+\.jar$/.test(file));
  execFileSync("jar", ["xf", join(jars, jar), "common/message"], { cwd: folder });
});
afterAll(() => rmSync(folder, { recursive: true }));

/** A range is "3", "3+", "3-7" or "none". */
function covers(range = "none", version: number): boolean {
  const [first, last = first] = range.replace("+", "-Infinity").split("-").map(Number);
  return version >= first && version <= last;
}

const ZERO = { bool: false, string: "", uuid: NO_TOPIC_ID };

function kafkaFields(fields, commonStructs, version: number): unknown[] {
  return fields
    .filter((field) => covers(field.versions, version) && !covers(field.taggedVersions, version))
    .map((field) => {
      const type = field.type.replace("[]", "");
      const members = field.fields ?? commonStructs?.find(({ name }) => name === type)?.fields;
      const element = members ? kafkaFields(members, commonStructs, version) : type;
      const scalar = !members && type === field.type && !["bytes", "records"].includes(type);
      const given = field.default === undefined || field.default === "" ? undefined : JSON5.parse(`${field.default}`);
      expect(field.flexibleVersions).toBeUndefined();
      return {
        name: field.name[0].toLowerCase() + field.name.slice(1),
        type: type === field.type ? element : { arrayOf: element },
        nullable: covers(field.nullableVersions, version),
        defaultValue: given === null ? null : scalar ? (given ?? ZERO[type] ?? 0) : "empty",
      };
    });
}

function labFields(shape: Shape, version: number): unknown[] {
  const typeOf = ({ type }: Field<unknown>): unknown => {
    if (type.kind === "array") return { arrayOf: typeOf(type.element) };
    if (type.kind === "struct" && type.shape === UNUSED) return expect.any(Array);
    return type.kind === "struct" ? labFields(type.shape, version) : type.kind;
  };
  return Object.entries(shape)
    .filter(([, field]) => field.isIn(version))
    .map(([name, field]) => ({
      name,
      type: typeOf(field),
      nullable: version >= field.nullableFrom,
      defaultValue: field.defaultValue instanceof Object ? "empty" : field.defaultValue,
    }));
}

test.for(Object.entries(KAFKA_APIS))("%s has Kafka's fields in every version that the lab knows", ([api, table]) => {
  for (const [suffix, shape] of Object.entries({ Request: table.request, Response: table.reply })) {
    const message = JSON5.parse(readFileSync(join(folder, "common/message", `${api}${suffix}.json`), "utf8"));
    expect(table.key).toBe(message.apiKey);
    if (shape === UNUSED) continue;
    for (let version = table.versions[0]; version <= (table.knownUpTo ?? table.versions[1]); version++) {
      expect(
        { valid: true, flexible: version >= table.flexibleFrom, fields: labFields(shape, version) },
        `${suffix} v${version}`,
      ).toEqual({
        valid: covers(message.validVersions, version),
        flexible: covers(message.flexibleVersions, version),
        fields: kafkaFields(message.fields, message.commonStructs, version),
      });
    }
  }
});
