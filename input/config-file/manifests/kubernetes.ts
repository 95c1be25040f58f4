// Kubernetes manifests: each container with the ConfigMaps that it uses, and how its workload is rolled out.
import { LIMITS } from "../../limits.ts";
import { refuse } from "../../tree.ts";
import { quote } from "../../wording.ts";
import type { Entry } from "../entry.ts";
import {
  childrenOf,
  commandLineOf,
  type Deployment,
  embeddedEntries,
  inOrderOfProfiles,
  isEmbeddedFile,
  type Node,
  nameOf,
  nodeAt,
  type ProbeTimings,
  type Program,
  textAt,
  variablesOf,
  variablesSection,
} from "./manifest.ts";

const DEFAULT_GRACE_SECONDS = 30;
const DEFAULT_PROBE = { periodSeconds: 10, failureThreshold: 3 };

export function isKubernetes(roots: Node[]): boolean {
  return roots.some((root) => textAt(root, "apiVersion") && textAt(root, "kind"));
}

export function countAt(node: Node | undefined, ...keys: string[]): number | null {
  const text = textAt(node, ...keys);
  if (text === undefined || text.includes("$")) return null;
  if (/^\d+$/.test(text) && Number(text) <= LIMITS.durationMs) return Number(text);
  return refuse((nodeAt(node, ...keys) as Node).tree, `${keys.at(-1)} must be a whole number`);
}

/** `maxSurge` or `maxUnavailable` of a strategy. */
export function limitAt(strategy: Node | undefined, key: string): string | null {
  const node = nodeAt(strategy, "rollingUpdate", key);
  const text = textAt(node);
  if (node === undefined || text === undefined) return null;
  return /^\d{1,6}%?$/.test(text) ? text : refuse(node.tree, `${key} must be a whole number or a percentage`);
}

/** The `livenessProbe` of a container or of a chart's values, as a part of a `Deployment`. */
export function probeOf(owner: Node): { livenessProbe?: ProbeTimings } {
  const probe = nodeAt(owner, "livenessProbe");
  if (!probe || childrenOf(probe).length === 0 || textAt(probe, "enabled") === "false") return {};
  const graceSeconds = countAt(probe, "terminationGracePeriodSeconds");
  return {
    livenessProbe: {
      where: probe.tree.where,
      // Kubernetes takes 0 for the default.
      periodMs: 1_000 * (countAt(probe, "periodSeconds") || DEFAULT_PROBE.periodSeconds),
      failureThreshold: countAt(probe, "failureThreshold") || DEFAULT_PROBE.failureThreshold,
      gracePeriodMs: graceSeconds === null ? null : 1_000 * graceSeconds,
    },
  };
}

function rolloutOf(workload: Node): Pick<Deployment, "names" | "maxSurge" | "maxUnavailable"> {
  const kind = textAt(workload, "kind");
  const strategy = nodeAt(workload, "spec", kind === "Deployment" ? "strategy" : "updateStrategy");
  const [maxSurge, maxUnavailable] = [limitAt(strategy, "maxSurge"), limitAt(strategy, "maxUnavailable")];
  const type = textAt(strategy, "type");
  if (kind === "StatefulSet") {
    if (type === "OnDelete") return { names: "stable", maxSurge: "0", maxUnavailable: null };
    return { names: "stable", maxSurge: "0", maxUnavailable: maxUnavailable ?? "1" };
  }
  if (kind !== "Deployment") return { names: kind === "Pod" ? null : "fresh", maxSurge, maxUnavailable };
  if (type === "Recreate") return { names: "fresh", maxSurge: "0", maxUnavailable: "100%" };
  return { names: "fresh", maxSurge: maxSurge ?? "25%", maxUnavailable: maxUnavailable ?? "25%" };
}

function configMapEntries(map: Node, takes: "variables" | "files", prefix = ""): Entry[] {
  const [data, title] = [nodeAt(map, "data"), `ConfigMap ${textAt(map, "metadata", "name")}`];
  if (data === undefined) return [];
  const files = childrenOf(data).filter(isEmbeddedFile);
  if (takes === "files") return files.flatMap((file) => embeddedEntries(file, title));
  return variablesOf(data, variablesSection(data, "map", title))
    .filter(({ key }) => !files.some((file) => nameOf(file) === key))
    .map((entry) => ({ ...entry, key: prefix + entry.key }));
}

function containerOf(container: Node, pod: Node, workload: Node, objects: Node[]): Program {
  const [workloadName, name] = [textAt(workload, "metadata", "name"), textAt(container, "name")];
  const warnings: string[] = [];
  const configMap = (wanted: string | undefined): Node | undefined =>
    objects.find((object) => textAt(object, "kind") === "ConfigMap" && textAt(object, "metadata", "name") === wanted);
  const referenced = (reference: Node | undefined): Node[] => {
    const wanted = textAt(reference, "name");
    const found = nameOf(reference ?? container) === "secretRef" ? undefined : configMap(wanted);
    if (reference && wanted && !found) {
      warnings.push(`${reference.tree.where}: the lab has not read ${quote(wanted)}, which may hold other settings`);
    }
    return found ? [found] : [];
  };

  const mounts = childrenOf(nodeAt(container, "volumeMounts")).map((mount) => textAt(mount, "name"));
  const files = childrenOf(nodeAt(pod, "volumes"))
    .filter((volume) => mounts.includes(textAt(volume, "name")))
    .flatMap((volume) => [volume, ...childrenOf(nodeAt(volume, "projected", "sources"))])
    .flatMap((volume) => referenced(nodeAt(volume, "configMap")))
    .flatMap((map) => configMapEntries(map, "files"));
  const imported = childrenOf(nodeAt(container, "envFrom")).flatMap((source) =>
    referenced(nodeAt(source, "configMapRef") ?? nodeAt(source, "secretRef")).flatMap((map) =>
      configMapEntries(map, "variables", textAt(source, "prefix")),
    ),
  );
  const holder = { document: container.document, path: [...container.path, "env"] };
  const section = variablesSection(holder, "objects", `container ${name}`);
  const own = variablesOf(nodeAt(container, "env"), section, (map, key) => textAt(configMap(map), "data", key));

  const isAutoscaled = objects.some((object) => textAt(object, "spec", "scaleTargetRef", "name") === workloadName);
  return {
    name: workloadName === name || workloadName === undefined ? `${name}` : `${workloadName}/${name}`,
    entries: [...inOrderOfProfiles(files), ...imported, ...own, ...commandLineOf(container, section)],
    warnings,
    deployment: () => ({
      replicas: isAutoscaled ? null : countAt(workload, "spec", "replicas") || null,
      ...rolloutOf(workload),
      gracePeriodMs: 1_000 * (countAt(pod, "terminationGracePeriodSeconds") ?? DEFAULT_GRACE_SECONDS),
      ...probeOf(container),
    }),
  };
}

/** The containers, and as a second choice the ConfigMaps by themselves. */
export function kubernetesPrograms(roots: Node[]): Program[][] {
  const objects = roots.flatMap((root) => (nodeAt(root, "items") ? childrenOf(nodeAt(root, "items")) : [root]));
  const containers = objects.flatMap((workload) => {
    const pod = nodeAt(workload, "spec", "template", "spec") ?? nodeAt(workload, "spec");
    return childrenOf(nodeAt(pod, "containers")).map((each) => containerOf(each, pod as Node, workload, objects));
  });
  const configMaps = objects
    .filter((object) => textAt(object, "kind") === "ConfigMap")
    .map((map) => ({
      name: textAt(map, "metadata", "name") ?? "",
      entries: [...inOrderOfProfiles(configMapEntries(map, "files")), ...configMapEntries(map, "variables")],
      deployment: () => null,
      warnings: [],
    }));
  return [containers, configMaps];
}
