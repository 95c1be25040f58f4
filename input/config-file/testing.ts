import { readdirSync, readFileSync } from "node:fs";
import { type ConsumerConfigFile, type ReadOptions, readConsumerConfig } from "./read.ts";

/** The folder also holds a file of records, for the scenarios in the docs. */
export const SAMPLE_NAMES = readdirSync(new URL("samples", import.meta.url)).filter((name) => !name.endsWith(".jsonl"));

export function sample(name: string): string {
  return readFileSync(new URL(`samples/${name}`, import.meta.url), "utf8");
}

export function readSample(name: string, options: ReadOptions = {}): ConsumerConfigFile {
  return readConsumerConfig(sample(name), name, options);
}

/** Reads a text that has no file name to tell its format. */
export function paste(text: string, options: ReadOptions = {}): ConsumerConfigFile {
  return readConsumerConfig(text, "in", options);
}
