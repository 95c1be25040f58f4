import { expect, test } from "vitest";
import { seededRandom } from "../../ports/random.ts";
import { decodeRequest, encodeReply, encodeRequest, SIZE_BYTES } from "./frames.ts";
import { ServerCodec } from "./server-codec.ts";

test("remembering a heartbeat changes nothing that is read or written", () => {
  const random = seededRandom("heartbeats");
  const seldom = () => Number(random() < 0.1);
  const replies = [{ errorCode: 0 }, { errorCode: 27 }];
  const codec = new ServerCodec();
  const [found, expected] = [[], []];
  for (let correlationId = 0; correlationId < 500; correlationId++) {
    const header = { api: "Heartbeat", apiVersion: seldom() + 2 * seldom(), correlationId, clientId: `c${seldom()}` };
    const frame = encodeRequest(header, { generationId: seldom(), memberId: `m${seldom()}` }).subarray(SIZE_BYTES);
    const reply = replies[seldom()];
    found.push([codec.decode(frame), codec.encode(header, reply)]);
    expected.push([decodeRequest(frame), encodeReply(header, reply)]);
  }
  expect(found).toEqual(expected);
});
