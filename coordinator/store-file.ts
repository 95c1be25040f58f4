import { appendFileSync, closeSync, openSync, readFileSync, renameSync } from "node:fs";
import { Packr } from "msgpackr";
import { LabFailure } from "../util/failures.ts";
import { DiskLogFiles } from "./log-files.ts";
import { Store, type StoreRecord } from "./store.ts";

const LENGTH_BYTES = 4;
const MIN_COMPACTION_BYTES = 8 * 2 ** 20;

/** A Packr writes the keys of same-shaped objects once for each record, which keeps a large group's record small. */
const packr = new Packr();

function frame(record: StoreRecord): Buffer {
  const body = packr.pack(record);
  const length = Buffer.allocUnsafe(LENGTH_BYTES);
  length.writeUInt32BE(body.length);
  return Buffer.concat([length, body]);
}

/**
 * Opens a store that survives SIGKILL, because each write reaches the kernel before its request is answered. An
 * incomplete last record was therefore never acknowledged, and is dropped.
 */
export function openStoreFile(path: string): Store {
  return storing(path, () => open(path));
}

function storing<Result>(path: string, write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    throw new LabFailure(`cannot write its store ${path} (${(error as Error).message}). Make room, or set TMPDIR.`);
  }
}

function open(path: string): Store {
  const store = new Store(new DiskLogFiles(`${path}-logs`));
  const bytes = readFileSync(path, { flag: "a+" });
  for (let start = LENGTH_BYTES; start <= bytes.length; ) {
    const end = start + bytes.readUInt32BE(start - LENGTH_BYTES);
    if (end > bytes.length) break;
    store.write(packr.unpack(bytes.subarray(start, end)));
    start = end + LENGTH_BYTES;
  }

  let budgetBytes = 0;
  const compact = (): number => {
    const snapshot = Buffer.concat(store.snapshot().map(frame));
    const fresh = openSync(`${path}.new`, "w");
    appendFileSync(fresh, snapshot);
    renameSync(`${path}.new`, path);
    budgetBytes = Math.max(MIN_COMPACTION_BYTES, snapshot.length);
    return fresh;
  };
  let file = compact();
  const persist = (record: StoreRecord): void => {
    const framed = frame(record);
    appendFileSync(file, framed);
    budgetBytes -= framed.length;
    if (budgetBytes > 0) return;
    closeSync(file);
    file = compact();
  };
  store.persist = (record) => storing(path, () => persist(record));
  return store;
}
