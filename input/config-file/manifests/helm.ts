// Helm values. Charts have no common layout, so this looks anywhere for variables, embedded files and Spring's keys.
import { quote } from "../../wording.ts";
import { type Entry, isVariable } from "../entry.ts";
import { flatten } from "../formats/nested.ts";
import { yamlSection } from "../formats/yaml.ts";
import { countAt, limitAt, probeOf } from "./kubernetes.ts";
import {
  childrenOf,
  type Deployment,
  embeddedEntries,
  inOrderOfProfiles,
  isEmbeddedFile,
  layoutOf,
  type Node,
  nameOf,
  nodeAt,
  type Program,
  textAt,
  variablesOf,
  variablesSection,
} from "./manifest.ts";

const VARIABLE = /^[A-Z][A-Za-z\d]*_\w+(=|$)/;
const REPLICAS = ["replicaCount", "replicas"];

function holdsVariables(node: Node): boolean {
  const nameIn = { map: nameOf, assignments: textAt, objects: (item: Node) => textAt(item, "name") }[layoutOf(node)];
  // A list of topics in capitals is no list of variables.
  const isBare = (item: Node): boolean => layoutOf(node) === "assignments" && !textAt(item)?.includes("=");
  return childrenOf(node).some((item) => VARIABLE.test(nameIn(item) ?? "") && !isBare(item));
}

/** Variables, an embedded file, or Spring's keys under a key of the chart. */
interface Part {
  node: Node;
  /** The maps around it, the outermost first. */
  parents: Node[];
  entries: Entry[];
}

function partsOf(node: Node, parents: Node[]): Part[] {
  const part = (entries: Entry[]): Part => ({ node, parents, entries });
  if (isEmbeddedFile(node)) return [part(embeddedEntries(node, null))];
  if (node.path.length > 0 && (nodeAt(node, "spring", "kafka") || nodeAt(node, "spring", "cloud"))) {
    return [part(flatten(node.tree, [], yamlSection(node.document, null, node.path)))];
  }
  const inside = (children: Node[]): Part[] => children.flatMap((each) => partsOf(each, [...parents, node]));
  if (!holdsVariables(node)) return inside(childrenOf(node));
  const section = variablesSection(node, layoutOf(node), node.path.slice(0, -1).join(".") || null);
  return [...inside(childrenOf(node).filter(isEmbeddedFile)), part(variablesOf(node, section))];
}

/** A map is a program of its own if it gives a number of replicas, or if another map has a part of the same name. */
function ownerOf({ node, parents }: Part, namesakes: Map<string, number>): Node {
  const scaled = parents.slice(1).findLast((each) => REPLICAS.some((key) => textAt(each, key)));
  const parent = (namesakes.get(nameOf(node)) ?? 0) > 1 ? parents.at(-1) : undefined;
  return scaled ?? parent ?? parents[0] ?? node;
}

function deploymentOf(owner: Node): Deployment {
  const strategy = nodeAt(owner, "strategy") ?? nodeAt(owner, "updateStrategy");
  const graceSeconds = countAt(owner, "terminationGracePeriodSeconds");
  const isAutoscaled = textAt(owner, "autoscaling", "enabled") === "true";
  return {
    replicas: isAutoscaled ? null : (countAt(owner, "replicaCount") ?? countAt(owner, "replicas")) || null,
    // The chart decides between a Deployment and a StatefulSet.
    names: null,
    maxSurge: limitAt(strategy, "maxSurge"),
    maxUnavailable: limitAt(strategy, "maxUnavailable"),
    gracePeriodMs: graceSeconds === null ? null : 1_000 * graceSeconds,
    ...probeOf(owner),
  };
}

export function helmPrograms(roots: Node[], isConsumer: (part: { entries: Entry[] }) => boolean): Program[] {
  const parts = roots.flatMap((root) => partsOf(root, []));
  const consumers = parts.filter(isConsumer);
  const namesakes = new Map<string, number>();
  for (const { node } of consumers) namesakes.set(nameOf(node), (namesakes.get(nameOf(node)) ?? 0) + 1);
  const owners = [...new Set(consumers.map((part) => ownerOf(part, namesakes)))];
  return owners.map((owner) => {
    const own = parts.filter(
      (part) => ownerOf(part, namesakes) === owner || (owner.path.length > 0 && part.parents.includes(owner)),
    );
    const inParts = own.flatMap(({ entries }) => entries);
    const paths = parts.map(({ node }) => `${node.path.join(".")}.`);
    const others = owners
      .filter((other) => other.path.length > owner.path.length)
      .map(({ path }) => `${path.join(".")}.`);
    // The chart may turn any other value into a setting.
    const plain = flatten(owner.tree, [], yamlSection(owner.document, null, owner.path)).filter(({ path }) => {
      const key = `${[...owner.path, ...path].join(".")}.`;
      return ![...paths, ...others].some((start) => start === "." || key.startsWith(start));
    });
    const name = owner.path.join(".") || "values";
    const warning = `${owner.tree.where}: only what belongs to ${quote(name)} was read; the chart may add shared values`;
    return {
      name,
      entries: [
        ...plain,
        ...inOrderOfProfiles(inParts.filter((entry) => !isVariable(entry))),
        ...inParts.filter(isVariable),
      ],
      deployment: () => deploymentOf(owner),
      warnings: owners.length > 1 ? [warning] : [],
    };
  });
}

/** How values that give their settings as plain keys are deployed, if they say. */
export function helmDeployment([root]: Node[]): Deployment | null {
  return root && textAt(root, "replicaCount") ? deploymentOf(root) : null;
}
