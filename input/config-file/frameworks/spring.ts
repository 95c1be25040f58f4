// Tells which of Spring's ways to configure a consumer a file uses.
import { ValueReader } from "../value-reader.ts";
import { cloudStream } from "./cloud-stream.ts";
import type { Framework, Input } from "./framework.ts";
import { ownKeys, plainClient } from "./plain.ts";
import { CONTAINER, springBoot } from "./spring-boot.ts";
import { SpringKeys } from "./spring-keys.ts";
import { entriesInForce } from "./spring-profiles.ts";
import { refuseUnsupported } from "./unsupported.ts";

const CONTAINER_IN_LOG = /KafkaMessageListenerContainer|KafkaListenerEndpointContainer|\[ntainer#\d/;
const CONTAINER_IN_CODE = /DefaultKafkaConsumerFactory|KafkaListenerContainerFactory/;

export function spring(whole: Input): Framework | null {
  if (whole.format === "java-log" && CONTAINER_IN_LOG.test(whole.text)) {
    return { ...plainClient(whole), ...CONTAINER, name: "Spring Boot" };
  }
  if (whole.format === "code" && CONTAINER_IN_CODE.test(whole.text)) {
    whole.warnings.push(
      `${whole.fileName}: the container's concurrency and ack mode are not read from code; give them with --concurrency and --commit`,
    );
    return {
      ...plainClient({ ...whole, client: "java" }),
      ...CONTAINER,
      name: "Spring Boot",
      fillsPlaceholders: false,
    };
  }
  if (!whole.entries.some(({ key }) => /^spring[._]/i.test(key) && !/^spring\.(json|deserializer)\./.test(key)))
    return null;
  const input = { ...whole, entries: entriesInForce(whole) };
  const keys = new SpringKeys(input.entries);
  const values = new ValueReader(input.entries, input.warnings);
  const found = cloudStream(input, keys, values) ?? springBoot(input, keys, values);
  if (found) return found;
  // A Spring application without these keys may use the client directly, so only its profiles and placeholders count.
  refuseUnsupported(input);
  const own = ownKeys({ ...input, client: input.client ?? "java" }, values);
  return own && { ...own, fillsPlaceholders: true };
}
