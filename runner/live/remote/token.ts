// The secret that lets a runner command the agents. It lives in a file that only they share.
import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { LabFailure } from "../../../util/failures.ts";

const TOKEN_BYTES = 32;

/** The `Authorization` header that the token in this file makes. */
export function readCredentials(path: string): string {
  const token = readFileSync(path, "utf8").trim();
  if (token.length < TOKEN_BYTES) throw new Error(`${path} holds no token`);
  return `Bearer ${token}`;
}

/** Agents start together, and the first token stays. A link appears whole or not at all, which a write does not. */
export function ensureCredentials(path: string): string {
  const draft = `${path}.${randomBytes(8).toString("hex")}`;
  try {
    // The runner's uid is the host user's, so it is the volume that keeps this private.
    writeFileSync(draft, randomBytes(TOKEN_BYTES).toString("hex"), { mode: 0o644 });
    try {
      linkSync(draft, path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    return readCredentials(path);
  } catch (error) {
    throw new LabFailure(`Cannot keep the agents' token in ${path}: ${(error as Error).message}`);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** In constant time. Digests have one length, whatever was sent. */
export function sameCredentials(given: string, expected: string): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(given), digest(expected));
}
