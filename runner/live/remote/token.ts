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

/**
 * Creates the token if there is none. Agents start concurrently, and the first token wins. It is put in place with a
 * hard link, because that is atomic and a write is not.
 */
export function ensureCredentials(path: string): string {
  const temporaryPath = `${path}.${randomBytes(8).toString("hex")}`;
  try {
    // The file is world-readable because the runner has the host user's uid. Only the Docker volume keeps it private.
    writeFileSync(temporaryPath, randomBytes(TOKEN_BYTES).toString("hex"), { mode: 0o644 });
    try {
      linkSync(temporaryPath, path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    return readCredentials(path);
  } catch (error) {
    throw new LabFailure(`Cannot keep the agents' token in ${path}: ${(error as Error).message}`);
  } finally {
    rmSync(temporaryPath, { force: true });
  }
}

/** Compares in constant time. It compares digests, because they have the same length whatever was sent. */
export function sameCredentials(given: string, expected: string): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(given), digest(expected));
}
