import { closeSync, openSync, readSync } from "node:fs";
import { getSystemErrorMap } from "node:util";
import { BadInput } from "../util/failures.ts";
import { LIMITS } from "./limits.ts";
import { refuse, type Tree } from "./tree.ts";

/** Reads just past the size limit and no further, so that `cleanText` refuses a huge file at once. */
export function readTextFile(path: string): string {
  const bytes = Buffer.allocUnsafe(LIMITS.fileBytes + 1);
  let length = 0;
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    for (let got = 1; got > 0 && length < bytes.length; length += got) {
      got = readSync(file, bytes, length, bytes.length - length, null);
    }
  } catch (error) {
    const { errno = 0, code } = error as NodeJS.ErrnoException;
    throw new BadInput(`cannot read ${path}: ${getSystemErrorMap().get(errno)?.[1] ?? code}`);
  } finally {
    if (file !== undefined) closeSync(file);
  }
  return bytes.toString("utf8", 0, length);
}

/** Reads a file that a scenario names. If it cannot be read, the error points to `mention`. */
export function readMentioned(path: string, mention: Tree): string {
  try {
    return readTextFile(path);
  } catch (error) {
    if (error instanceof BadInput) refuse(mention, error.message);
    throw error;
  }
}

/** Refuses a file that is too large, empty or not text. Removes a byte-order mark, and normalises line ends. */
export function checkedText(text: string, fileName: string): string {
  if (Buffer.byteLength(text) > LIMITS.fileBytes) {
    throw new BadInput(`${fileName}: the file is larger than the limit of ${LIMITS.fileBytes / 2 ** 20} MiB`);
  }
  if (text.includes("\0")) throw new BadInput(`${fileName}: this is not UTF-8 text; save it as UTF-8`);
  if (text.trim() === "") throw new BadInput(`${fileName}: the file is empty`);
  return text.replace(/^\uFEFF+/, "").replace(/\r\n?/g, "\n");
}

/** Also removes what pasting adds: Markdown code fences and non-breaking spaces. */
export function cleanText(text: string, fileName: string): string {
  return checkedText(text, fileName)
    .replaceAll("\u00A0", " ")
    .replace(/^```\w* *$/gm, "");
}
