// Compose files: each service with its variables.
import { refuse } from "../../tree.ts";
import { parseDurationMs } from "../../values.ts";
import type { Edit, Section } from "../entry.ts";
import { countAt } from "./kubernetes.ts";
import {
  childrenOf,
  commandLineOf,
  type Deployment,
  layoutOf,
  type Node,
  nameOf,
  nodeAt,
  type Program,
  textAt,
  variablesOf,
  variablesSection,
} from "./manifest.ts";

export function isCompose([root]: Node[]): boolean {
  const services = childrenOf(nodeAt(root, "services"));
  return services.some((service) => ["image", "build", "environment"].some((key) => nodeAt(service, key)));
}

function deploymentOf(service: Node): Deployment {
  const gracePeriodMs = parseDurationMs(textAt(service, "stop_grace_period") ?? "10s");
  if (Number.isNaN(gracePeriodMs)) refuse(service.tree, "stop_grace_period must be a duration, such as 30s");
  // Only Swarm follows update_config. Its parallelism of 0 updates all replicas at once.
  const update = nodeAt(service, "deploy", "update_config");
  const batch = String((countAt(update, "parallelism") ?? 1) || "100%");
  const [maxSurge, maxUnavailable] = textAt(update, "order") === "start-first" ? [batch, "0"] : ["0", batch];
  const replicas = (countAt(service, "deploy", "replicas") ?? countAt(service, "scale")) || null;
  // A container is named by its id, unless it has a hostname. Only Swarm's slot makes that differ for each replica.
  const hostname = textAt(service, "hostname");
  const keepsName = hostname?.includes("{{")
    ? hostname.includes(".Slot")
    : hostname !== undefined && (replicas ?? 1) === 1;
  return {
    replicas,
    names: keepsName ? "stable" : "fresh",
    maxSurge: update ? maxSurge : null,
    maxUnavailable: update ? maxUnavailable : null,
    gracePeriodMs,
  };
}

/** Compose fills in `${NAME}` on the host, and passes `$${NAME}` on to the container. */
function escaped(edits: Edit[]): Edit[] {
  return edits.map((edit) =>
    typeof edit.value === "string" ? { ...edit, value: edit.value.replaceAll("$", () => "$$") } : edit,
  );
}

export function composePrograms([root]: Node[]): Program[] {
  return childrenOf(nodeAt(root, "services")).map((service) => {
    const environment = nodeAt(service, "environment");
    const holder = { document: service.document, path: [...service.path, "environment"] };
    const inner = variablesSection(holder, environment ? layoutOf(environment) : "map", `service ${nameOf(service)}`);
    const section: Section = {
      ...inner,
      print: (edits) => inner.print(escaped(edits)),
      apply: (fileText, edits) => inner.apply(fileText, escaped(edits)),
    };
    // The host's name is the same for every replica, and so is a hostname that is not one of Swarm's templates.
    const sharesName = !(textAt(service, "hostname") ?? "{{").includes("{{");
    const unescaped = (value: string): string => {
      const inContainer = value.replace(/(?<!\$)\$\{?HOSTNAME\b\}?/g, "host").replaceAll("$$", "$");
      return sharesName ? inContainer.replaceAll(`\${HOSTNAME}`, "host") : inContainer;
    };
    const variables = variablesOf(environment, section).map((entry) => ({ ...entry, value: unescaped(entry.value) }));
    return {
      name: nameOf(service),
      entries: [...variables, ...commandLineOf(service, section)],
      deployment: () => deploymentOf(service),
      warnings: ["env_file", "extends"].flatMap((key) => {
        const where = nodeAt(service, key)?.tree.where;
        return where ? [`${where}: the lab has not read what ${key} names, which may hold other settings`] : [];
      }),
    };
  });
}
