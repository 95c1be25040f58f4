// What the two listeners share.
import type { Socket } from "node:net";
import { BadFrame } from "../protocol/wire/limits.ts";
import type { Flow } from "./connection.ts";

/** `reader` is whatever reads the socket. */
export function socketFlow(socket: Socket, reader: { pause(): void; resume(): void }): Flow {
  return {
    congested: () => socket.writableNeedDrain,
    onDrain: (listener) => socket.on("drain", listener),
    setReading: (reading) => (reading ? reader.resume() : reader.pause()),
  };
}

/**
 * A bad frame closes its connection. Any other error is a bug in the lab, and is thrown so that it is not mistaken for
 * a network fault.
 */
export function guarded<Value>(use: (value: Value) => void, hangUp: (error: BadFrame) => void): (value: Value) => void {
  return (value) => {
    try {
      use(value);
    } catch (error) {
      if (!(error instanceof BadFrame)) throw error;
      hangUp(error);
    }
  };
}
