import type { Config } from "../../advise/config.ts";
import type { Names } from "../../advise/setup.ts";

/** The group to advise on, with today's config. */
export interface Subject extends Config {
  /** The kinds of names to plan for. There are two when neither a flag nor the file tells. */
  kinds: Names[];
  warnings: string[];
}

/** Kubernetes' default. */
export const GRACE_MS = 30_000;
export const STARTUP_MS = 10_000;
