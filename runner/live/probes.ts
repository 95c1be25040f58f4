import { LARGE_LATENESS_MS } from "../../ipc/lateness.ts";
import { webSocketDial } from "../../ipc/websocket-dial.ts";
import { COORDINATOR } from "../../model/events.ts";
import type { Address } from "../../netsim/network.ts";
import type { Clock, Link } from "../../ports/ports.ts";
import type { Request } from "../../protocol/messages.ts";
import type { ScenarioPlayer } from "../play/scenario-player.ts";

const PROBE_EVERY_MS = 50;
/** The monotonic clock stands still while a machine sleeps, and the wall clock does not. */
const SLEEP_MS = 1_000;
/**
 * A frozen proxy never answers, so a wait is also reported when it reaches this length, and each time that it doubles.
 */
const OVERDUE_MS = 1_000;
const PING: Request = { api: "FindCoordinator", body: { key: "probe" }, clientId: "probe", member: "probe" };

/**
 * Detects two timing errors that no process can see in its own timers: a slow proxy, and a machine that slept. Returns
 * a function that closes the probe's link.
 */
export function startProbes(clock: Clock, proxy: Address, player: ScenarioPlayer): () => void {
  const dial = webSocketDial(proxy);
  let link: Link<Request> | null = null;
  let sentMs: number | null = null;
  let connected = false;
  let overdueMs = OVERDUE_MS;
  let wallOffsetMs = Date.now() - clock.nowMs();

  const reportWait = (): void => {
    const lateMs = clock.nowMs() - (sentMs ?? 0);
    // The first answer also waited for a handshake, and perhaps for a coordinator that was booting.
    if (connected && lateMs > LARGE_LATENESS_MS) {
      player.recorder.lateness("proxy", { smallMs: [], large: [{ dueMs: sentMs ?? 0, lateMs }] }, COORDINATOR);
    }
  };
  const answered = (): void => {
    reportWait();
    connected = true;
    sentMs = null;
  };
  const closed = (): void => {
    link = sentMs = null;
    connected = false;
  };
  const tick = (): void => {
    const nowMs = clock.nowMs();
    const sleptMs = Date.now() - nowMs - wallOffsetMs;
    wallOffsetMs += sleptMs;
    if (sleptMs > SLEEP_MS) player.emit({ type: "machine-slept", sleptMs });
    link ??= dial({ message: answered, closed });
    if (sentMs === null) {
      link.send(PING);
      sentMs = nowMs;
      overdueMs = OVERDUE_MS;
    } else if (nowMs - sentMs > overdueMs) {
      reportWait();
      overdueMs *= 2;
    }
    clock.at(nowMs + PROBE_EVERY_MS, tick);
  };
  clock.at(clock.nowMs() + PROBE_EVERY_MS, tick);
  return () => link?.close();
}
