import type { MemberSpec } from "../../../model/control.ts";
import { assignorClass } from "../../../protocol/settings.ts";

/** Includes only the settings that the user gave, so that the program keeps its own defaults for the others. */
function consumerConfig({ settings, given, app }: MemberSpec): Record<string, string> {
  const implied = app.commit === "auto" ? [] : (["enable.auto.commit"] as const);
  const entries = (["group.id", ...given, ...implied] as const).map((key) => {
    const value = settings[key];
    return [key, Array.isArray(value) ? value.map(assignorClass).join(",") : String(value)];
  });
  return Object.fromEntries(entries);
}

/** The environment variables for the user's program. */
export function programEnvironment(spec: MemberSpec, bootstrap: string, acksPath: string): Record<string, string> {
  return {
    KAFKA_BOOTSTRAP_SERVERS: bootstrap,
    KAFKA_GROUP_ID: spec.settings["group.id"],
    KAFKA_TOPICS: spec.subscribe.topics.join(","),
    KAFKA_CONSUMER_CONFIG: JSON.stringify(consumerConfig(spec)),
    MEMBER_NAME: spec.name,
    REBALANCE_LAB_ACKS: acksPath,
  };
}
