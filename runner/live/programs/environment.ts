import type { MemberFact, ProgramVariable, ValuePart } from "../../../input/program-variables.ts";
import type { MemberSpec } from "../../../model/control.ts";
import { type Dialect, type SettingKey, spellSetting } from "../../../model/spelling.ts";

/** Includes only the settings that the user gave, so that the program keeps its own defaults for the others. */
function passedSettings({ settings, given, app }: MemberSpec): SettingKey[] {
  const implied = app.commit === "auto" ? [] : (["enable.auto.commit"] as const);
  return (["group.id", ...given, ...implied] as const).filter((key) => settings[key] !== null);
}

function settingText({ settings }: MemberSpec, key: SettingKey, dialect: Dialect): string {
  return String(spellSetting(key, settings[key] ?? "", dialect).value);
}

/** The environment variables for the user's program. One that needs a setting which was not given is left out. */
export function programEnvironment(
  spec: MemberSpec,
  bootstrap: string,
  acksPath: string,
  variables: ProgramVariable[],
): Record<string, string> {
  const passed = passedSettings(spec);
  const topics = spec.subscribe.topics.join(",");
  // The name has no slash, so that it can serve as an instance id.
  const facts: Record<MemberFact, string> = { bootstrap, member: spec.name.replace("/", "-"), topics };
  const fill = (part: ValuePart): string | null => {
    if (typeof part === "string") return part;
    if ("fact" in part) return facts[part.fact];
    return passed.includes(part.setting) ? settingText(spec, part.setting, part.dialect) : null;
  };
  const own = variables.flatMap(({ name, parts }) => {
    const texts = parts.map(fill);
    return texts.includes(null) ? [] : [[name, texts.join("")]];
  });
  return {
    KAFKA_BOOTSTRAP_SERVERS: bootstrap,
    KAFKA_GROUP_ID: spec.settings["group.id"],
    KAFKA_TOPICS: topics,
    KAFKA_CONSUMER_CONFIG: JSON.stringify(
      Object.fromEntries(passed.map((key) => [key, settingText(spec, key, "java")])),
    ),
    MEMBER_NAME: spec.name,
    REBALANCE_LAB_ACKS: acksPath,
    // Python buffers what it prints to a pipe, and a kill would lose those lines.
    ...(spec.done?.output && { PYTHONUNBUFFERED: "1" }),
    ...Object.fromEntries(own),
  };
}
