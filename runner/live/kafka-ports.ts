import type { Address, Advertised, KafkaListening, KafkaOrder } from "../../ipc/child.ts";
import { LabFailure } from "../../util/failures.ts";

interface Listener extends Address {
  member: string | null;
  advertised: Advertised | null;
  /** Null once it has listened. */
  opening: { resolve(port: number): void; reject(failure: LabFailure): void } | null;
}

/** The coordinator's Kafka listeners, which keep their ports when it is restarted. */
export class KafkaPorts {
  readonly #listeners = new Map<string, Listener>();
  #send: (order: KafkaOrder) => void = () => {};

  constructor(private readonly failed: (failure: LabFailure) => void) {}

  /**
   * Resolves to the port, once a coordinator listens on it. Without a `member`, clients are named by their client ids.
   */
  open(id: string, address: Address, member: string | null, advertised?: Advertised): Promise<number> {
    return new Promise((resolve, reject) => {
      this.#listeners.set(id, { ...address, member, advertised: null, opening: { resolve, reject } });
      if (advertised) this.advertise(id, advertised);
      this.#send({ do: "listen-kafka", id, member, ...address });
    });
  }

  advertise(id: string, advertised: Advertised): void {
    (this.#listeners.get(id) as Listener).advertised = advertised;
    this.#send({ do: "advertise", id, ...advertised });
  }

  /** Tells a newly started coordinator to open all the listeners. */
  attach(send: (order: KafkaOrder) => void): void {
    this.#send = send;
    for (const [id, { host, port, member, advertised }] of this.#listeners) {
      if (advertised) send({ do: "advertise", id, ...advertised });
      send({ do: "listen-kafka", id, member, host, port });
    }
  }

  answered(answer: KafkaListening): void {
    const listener = this.#listeners.get(answer.listening) as Listener;
    if ("error" in answer) {
      (listener.opening?.reject ?? this.failed)(new LabFailure(answer.error));
      return;
    }
    listener.port = answer.port;
    listener.opening?.resolve(answer.port);
    listener.opening = null;
  }
}
