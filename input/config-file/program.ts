// Finds the one program that a file is about: the file itself, or one container or service of a manifest.
import { refuse } from "../tree.ts";
import { quote } from "../wording.ts";
import type { Choice } from "./choose.ts";
import type { Entry, Format } from "./entry.ts";
import { addsFromElsewhere } from "./formats/code.ts";
import { READERS, syntaxOf } from "./formats/detect.ts";
import { jsonTree } from "./formats/json.ts";
import { yamlDocuments, yamlEntries } from "./formats/yaml.ts";
import { isBroker, PASTE_INSTEAD } from "./frameworks/unsupported.ts";
import { composePrograms, isCompose } from "./manifests/compose.ts";
import { helmDeployment, helmPrograms } from "./manifests/helm.ts";
import { isKubernetes, kubernetesPrograms } from "./manifests/kubernetes.ts";
import { type Deployment, type Node, type Program, rootsOf, textAt } from "./manifests/manifest.ts";
import { matchSettings } from "./names.ts";

const FRAMEWORK_KEY =
  /^(%[\w,-]+\.)?(spring.kafka.(consumer|listener|streams)|spring.cloud.stream|mp.messaging.incoming)/i;
const SETTING_IN_TEXT =
  /spring\W+kafka\W+(consumer|listener|properties)|spring\W+(cloud\W+stream|profiles\W+active)|mp\.messaging|(max.poll|session.timeout|heartbeat.interval|assignment.strategy|group.instance)/i;

/** Arguments and these variables outrank the rest, in a syntax that depends on the program. */
function hiddenSettings(entries: Entry[]): Entry | undefined {
  const carrier = /^(command|(extra)?args|entrypoint|SPRING_APPLICATION_JSON)$|(JAVA|JVM)\w{0,20}(OPTS|OPTIONS|ARGS)/i;
  return entries.find(({ key, value }) => carrier.test(key) && SETTING_IN_TEXT.test(withoutProfiles(value)));
}

/** Spring's profiles are read from the arguments; see spring-profiles.ts. */
function withoutProfiles(value: string): string {
  return value.replace(/(--|-D)spring\.profiles\.active=/g, "");
}

function isConsumer({ entries }: Pick<Program, "entries">): boolean {
  if (isBroker(entries)) return false;
  const hasSetting = matchSettings(entries).some(({ setting }) => setting !== "client.id");
  return hasSetting || entries.some(({ key }) => FRAMEWORK_KEY.test(key)) || hiddenSettings(entries) !== undefined;
}

function wholeFile(entries: Entry[], deployment: () => Deployment | null = () => null): Program {
  return { name: "", entries, deployment, warnings: [] };
}

function inManifest(roots: Node[], fileName: string, choice: Choice): [Format, Program] | null {
  const pick = (kinds: string, ...choices: Program[][]): Program | undefined => {
    const consumers = choices.map((programs) => programs.filter(isConsumer)).find(({ length }) => length > 0) ?? [];
    const name = choice.among(
      kinds,
      consumers.map((program) => program.name),
    );
    const [program, twin] = consumers.filter((each) => each.name === name);
    if (twin) refuse({ where: fileName }, `several consumers are named ${quote(twin.name)}; keep only one in the file`);
    return program;
  };
  const nothingIn = (format: string): never =>
    refuse(
      { where: fileName },
      `this is ${format}, but no variable or embedded file in it gives a consumer's settings. Add the ConfigMap that holds them, or give the application's own config. ${PASTE_INSTEAD}`,
    );
  // Strimzi's resources hold Kafka Connect's own keys.
  if (roots.some((root) => textAt(root, "kind")?.startsWith("KafkaConnect"))) return null;
  if (isKubernetes(roots)) {
    return ["kubernetes", pick("containers", ...kubernetesPrograms(roots)) ?? nothingIn("a Kubernetes manifest")];
  }
  if (isCompose(roots)) return ["compose", pick("services", composePrograms(roots)) ?? nothingIn("a Compose file")];
  const values = pick("programs", helmPrograms(roots, isConsumer));
  return values ? ["helm", values] : null;
}

function findProgram(text: string, fileName: string, choice: Choice): [Format, Program] {
  const place = (line: number): string => `${fileName}:${line}`;
  const syntax = syntaxOf(text, fileName);
  if (syntax === "json" && text.includes('"apiVersion"')) {
    const manifest = inManifest(rootsOf([jsonTree(text, place)]), fileName, choice);
    if (manifest) return manifest;
  }
  if (syntax === "code" && addsFromElsewhere(text)) {
    const warning = `${fileName}: this code adds settings from elsewhere, which the lab has not read`;
    return [syntax, { ...wholeFile(READERS.code(text, place)), warnings: [warning] }];
  }
  if (syntax !== "yaml") return [syntax, wholeFile(READERS[syntax](text, place))];
  if (/^[ \t]*\{\{|^kind:[\s\S]*: +\{\{/m.test(text)) {
    refuse({ where: fileName }, "this is a Helm template; give the chart's values, or what `helm template` prints");
  }
  const documents = yamlDocuments(text, place);
  const [roots, entries] = [rootsOf(documents), yamlEntries(documents)];
  // An application's own file may have keys in capitals too, and is still no chart.
  const isApplication =
    entries.some(({ key }) => FRAMEWORK_KEY.test(key) && key.includes(".")) &&
    !entries.some(({ key }) => /^(env|extraEnv\w*|replicaCount)\b/.test(key));
  const manifest = isApplication ? null : inManifest(roots, fileName, choice);
  return manifest ?? ["yaml", wholeFile(entries, () => helmDeployment(roots))];
}

export function programIn(text: string, fileName: string, choice: Choice): Program & { format: Format } {
  const [format, program] = findProgram(text, fileName, choice);
  const hidden = hiddenSettings(program.entries);
  if (hidden) {
    refuse(hidden, `${quote(hidden.key)} holds consumer settings, which the lab does not read there. ${PASTE_INSTEAD}`);
  }
  return { ...program, format };
}
