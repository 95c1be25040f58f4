// Files of environment variables.
import { parse } from "dotenv";
import { type Edit, type Entry, entryOf, type Place, printEdits, type Section } from "../entry.ts";

export function readEnv(text: string, place: Place): Entry[] {
  const keyword = /^[ \t]*export /m.test(text) ? "export " : "";
  const print = (edits: Edit[]): string =>
    printEdits(edits, "#", (values) => values.map(({ path, value }) => `${keyword}${path[0]}=${value}\n`).join(""));
  const section: Section = {
    syntax: "env",
    title: null,
    print,
    apply(fileText, edits) {
      const isKept = (line: string): boolean => !edits.some(({ path }) => Object.hasOwn(parse(line), path.join(".")));
      return `${fileText.split("\n").filter(isKept).join("\n")}\n${print(edits)}`;
    },
  };
  // The whole file tells which lines lie inside a quoted value; single lines give the places and the repeats.
  const whole = parse(text);
  return text.split("\n").flatMap((line, index) =>
    Object.entries(parse(line))
      .filter(([key]) => Object.hasOwn(whole, key))
      .map(([key, value]) => entryOf([key], value, place(index + 1), section)),
  );
}
