// The scenario format for editors. `npm run schema` writes it to scenarios/scenario.schema.json.
import * as z from "zod";
import { METRIC_PATHS } from "../../model/metrics.ts";
import { BROKER_VALUES, CONSUMER_VALUES, UNMODELLED_FAMILIES, UNMODELLED_KEYS } from "../setting-values.ts";
import { DURATION_JSON, duration, type JsonSchema, nameList } from "../values.ts";
import {
  appSchema,
  autoscaleSchema,
  boundsSchema,
  callbackSchema,
  dependencySchema,
  doneSchema,
  failuresSchema,
  figure,
  fileSchema,
  livenessSchema,
  percentilesSchema,
  poolSchema,
  regexSchema,
  STEP_SCHEMAS,
  topicSchema,
  weightSchema,
  workersSchema,
} from "./schema.ts";

function describe(schema: z.ZodType): JsonSchema {
  const { $schema: _, ...json } = z.toJSONSchema(schema, { io: "input" });
  return json;
}

function orNull(json: JsonSchema | boolean): JsonSchema {
  return typeof json === "boolean" ? {} : { anyOf: [json, { type: "null" }] };
}

/** A variant may leave out any key of a map, or remove it with null. */
function mergeable({ required: _, properties = {}, ...json }: JsonSchema): JsonSchema {
  return {
    ...json,
    properties: Object.fromEntries(Object.entries(properties).map(([key, value]) => [key, orNull(value)])),
  };
}

function mapOf(values: JsonSchema): JsonSchema {
  return { type: "object", additionalProperties: orNull(values) };
}

export function scenarioJsonSchema(): JsonSchema {
  const config = mergeable(describe(z.strictObject(CONSUMER_VALUES)));
  const unmodelled = Object.fromEntries(UNMODELLED_KEYS.map((key) => [key, {}]));
  const file = describe(fileSchema);
  const { variants: _variants, version: _version, ...inVariant } = file.properties ?? {};
  return {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    title: "rebalance-lab scenario",
    ...file,
    $defs: {
      duration: DURATION_JSON,
      topics: mapOf(mergeable(describe(topicSchema))),
      coordinator: mergeable(describe(z.strictObject(BROKER_VALUES))),
      members: mapOf(mergeable(describe(poolSchema))),
      config: {
        ...config,
        properties: { ...config.properties, ...unmodelled },
        patternProperties: { [UNMODELLED_FAMILIES.source]: {} },
      },
      subscribe: { anyOf: [describe(nameList), describe(regexSchema)] },
      app: mergeable(describe(appSchema)),
      dependencies: mapOf(mergeable(describe(dependencySchema))),
      callback: { anyOf: [describe(duration), mergeable(describe(callbackSchema))] },
      weights: { ...mapOf(describe(weightSchema)), propertyNames: { pattern: "^\\d+$" } },
      workers: mergeable(describe(workersSchema)),
      failures: mergeable(describe(failuresSchema)),
      done: mergeable(describe(doneSchema)),
      liveness: mergeable(describe(livenessSchema)),
      autoscale: mergeable(describe(autoscaleSchema)),
      record: { anyOf: [describe(duration), mergeable(describe(percentilesSchema))] },
      step: { anyOf: Object.values(STEP_SCHEMAS).map(describe) },
      expect: {
        ...mapOf({ anyOf: [describe(figure), describe(boundsSchema)] }),
        propertyNames: { anyOf: [{ enum: [...METRIC_PATHS] }, { pattern: "^(groups|topics)\\." }] },
      },
      variants: mapOf(mergeable({ ...file, properties: inVariant })),
    },
  };
}
