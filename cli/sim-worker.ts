// The entry point of each thread of a `SimulationPool`.
import workerpool from "workerpool";
import { TASKS } from "./sim-tasks.ts";

workerpool.worker(TASKS);
