// The settings of a pool's liveness probe and autoscaler, and what each of them says about a step that it adds.

export interface LivenessSpec {
  needs: "polling" | "assignment";
  /** How long a replica may go without that before it is stopped. */
  withinMs: number;
  graceMs: number;
}

export interface AutoscaleSpec {
  min: number;
  max: number;
  lagPerReplica: number;
  everyMs: number;
  /** The pool shrinks only to the largest size that the lag asked for within this time. */
  stabilizeMs: number;
  graceMs: number;
}

export interface ProbeFailure extends Pick<LivenessSpec, "needs"> {
  controller: "liveness";
  /** The member of the replica that failed the probe. */
  member: string;
  /** When it last had what the probe needs. */
  sinceMs: number;
}

export interface ScalingDecision {
  controller: "autoscaler";
  group: string;
  /** The number of replicas before the step. */
  from: number;
  lag: number;
}

/** Which controller added a step, and what it had seen. */
export type Decision = ProbeFailure | ScalingDecision;
