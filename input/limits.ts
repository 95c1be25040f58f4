/** What a scenario or a config file may hold. docs/limits.md lists these for users. */
export const LIMITS = {
  fileBytes: 2 * 1024 * 1024,
  /** Counted with every alias expanded. */
  yamlValues: 200_000,
  yamlAliases: 10_000,
  yamlDepth: 32,
  members: 50_000,
  liveMembers: 5_000,
  pools: 1_000,
  topics: 10_000,
  dependencies: 100,
  weight: 1_000_000,
  /** In one member. */
  workers: 10_000,
  /** The attempts at one failing record, after the first. */
  retries: 1_000,
  partitions: 1_000_000,
  durationMs: 7 * 24 * 3_600_000,
  steps: 10_000,
  /** Over all steps. A step without `repeat` fires once. */
  firings: 20_000,
  variants: 100,
  /** The most cells that one `compare` may play, and the most runs, which are cells times seeds. */
  gridCells: 1_000,
  gridRuns: 10_000,
  /** These two keep every offset an exact JavaScript number. */
  recordsPerSecond: 100_000_000,
  backlog: 1_000_000_000_000,
  regexLength: 1_000,
  /** One line of a records file, which stays below Kafka's default `max.message.bytes`. */
  recordBytes: 1_000_000,
  /** The records files of all topics together. They are part of the event log's first line. */
  recordsFilesBytes: 16 * 1024 * 1024,
};
