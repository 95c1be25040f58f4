import { writeFileSync } from "node:fs";
import { scenarioJsonSchema } from "../input/scenario/json-schema.ts";

writeFileSync("scenarios/scenario.schema.json", `${JSON.stringify(scenarioJsonSchema(), null, 2)}\n`);
