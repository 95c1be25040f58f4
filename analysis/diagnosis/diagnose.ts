import type { ObservedRun } from "../observations/run.ts";
import { unconfirmedDrafts } from "./acks.ts";
import { assignmentDrafts } from "./assignment.ts";
import { capacityDrafts } from "./capacity.ts";
import { deployDrafts, eagerDrafts, growthDrafts } from "./changes.ts";
import { Dossier } from "./dossier.ts";
import type { Draft } from "./draft.ts";
import { evictionDrafts } from "./evicted.ts";
import { failureDrafts } from "./failed.ts";
import { FINDING_TIERS, type Finding } from "./finding.ts";
import { callbackDrafts, holdupDrafts } from "./held-up.ts";
import { type EvictionEntry, evictionsOf, type HistoryEntry, historyOf } from "./history.ts";
import { duplicateDrafts, fencingDrafts, skipDrafts } from "./records.ts";
import { thinLinkDrafts } from "./thin-link.ts";
import { coordinatorDrafts, nearMissDrafts, riddenOutDrafts, slowLinkDrafts } from "./weathered.ts";

export interface Diagnosis {
  /** What matters most comes first. */
  findings: Finding[];
  history: HistoryEntry[];
  evictions: EvictionEntry[];
}

const DETECTORS: ((dossier: Dossier) => Draft[])[] = [
  skipDrafts,
  failureDrafts,
  evictionDrafts,
  holdupDrafts,
  callbackDrafts,
  capacityDrafts,
  thinLinkDrafts,
  coordinatorDrafts,
  growthDrafts,
  deployDrafts,
  eagerDrafts,
  duplicateDrafts,
  unconfirmedDrafts,
  fencingDrafts,
  assignmentDrafts,
  slowLinkDrafts,
  nearMissDrafts,
];

function stepsOf({ incidents }: Draft): number[] {
  const steps = incidents.flatMap((incident) => incident.steps).filter((step) => typeof step === "number");
  return [...new Set(steps)].sort((a, b) => a - b);
}

function finish(draft: Draft, { observed, window }: Dossier): Finding {
  const { kind, incidents, sentences, log = { broker: [], client: [] } } = draft;
  const tips = draft.tips.filter((tip) => tip !== null);
  return {
    kind,
    group: observed.group,
    message: sentences.filter((each) => each !== null).join(" "),
    advice: tips.map(([text]) => text).join(" ") || "No setting would lower this.",
    settings: [...new Set(tips.flatMap(([, ...settings]) => settings))],
    kafkaLog: log,
    count: incidents.length,
    members: [...new Set(incidents.flatMap(({ members }) => members))],
    startMs: incidents.reduce((least, { startMs }) => Math.min(least, startMs), window.toMs),
    endMs: Math.min(
      window.toMs,
      incidents.reduce((most, { endMs }) => Math.max(most, endMs), 0),
    ),
    steps: stepsOf(draft),
  };
}

function tierOf({ kind }: Draft): number {
  return FINDING_TIERS.findIndex((kinds) => kinds.some((each) => each === kind));
}

/** Why each group rebalanced, what that cost, and what to change. It never reads the scenario's name or description. */
export function diagnose(run: ObservedRun): Diagnosis {
  const dossiers = run.groups.map((observed) => new Dossier(run, observed));
  const found = dossiers.flatMap((dossier) => {
    const drafts = DETECTORS.flatMap((detect) => detect(dossier));
    return [...drafts, ...riddenOutDrafts(dossier, new Set(drafts.flatMap(stepsOf)))].map((draft) => ({
      draft,
      dossier,
    }));
  });
  found.sort(({ draft: a }, { draft: b }) => tierOf(a) - tierOf(b) || (b.weight ?? 0) - (a.weight ?? 0));
  return {
    findings: found.map(({ draft, dossier }) => finish(draft, dossier)),
    history: dossiers.flatMap(historyOf).sort((a, b) => a.startMs - b.startMs),
    evictions: dossiers.flatMap(evictionsOf).sort((a, b) => a.atMs - b.atMs),
  };
}
