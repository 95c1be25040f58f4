import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { livingProcesses } from "../../cli/testing.ts";

test("a peer, even a stopped one, does not outlive a test that is killed", async () => {
  const script = `
    import { Jvm } from ${JSON.stringify(new URL("jvm.ts", import.meta.url))};
    const peer = new Jvm("peer", ["sleep", "120"]);
    peer.signal("SIGSTOP");
    console.log(String(peer.pid));`;
  const owner = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", script]);
  const peer = Number((await once(owner.stdout, "data"))[0]);
  const living = (): number[] => livingProcesses().map(({ pid }) => pid);
  expect(living()).toContain(peer);
  owner.kill("SIGKILL");
  await vi.waitFor(() => expect(living()).not.toContain(peer), 20_000);
});
