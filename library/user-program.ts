// Checks a command, `--image` and `--env`, which the commands and the library share.
import { readVariables } from "../input/program-variables.ts";
import type { Scenario } from "../model/scenario.ts";
import { ENGINE_COMMANDS, type EngineCommand } from "../runner/live/containers/engine.ts";
import { findImage } from "../runner/live/containers/image.ts";
import type { UserProgram } from "../runner/live/programs/launcher.ts";
import { BadInput } from "../util/failures.ts";

export interface ProgramFlags {
  sim?: boolean;
  env?: string[];
  image?: string;
  engine?: EngineCommand;
}

export function hasOwnProgram(typed: string[], { image }: ProgramFlags): boolean {
  return typed.length > 0 || image !== undefined;
}

/** The user's program, if one was given. Rejects if it does not suit the scenarios or the mode. */
export async function programFor(
  scenarios: Scenario[],
  typed: string[],
  { sim, env = [], image, engine }: ProgramFlags,
): Promise<UserProgram | undefined> {
  const [program, ...args] = typed;
  const pool = scenarios.flatMap(({ pools }) => pools).find(({ client }) => client === "app");
  const variables = readVariables(env);
  if (pool && sim)
    throw new BadInput("--sim cannot play your own program: a real process does not run in virtual time.");
  if (program === "") throw new BadInput("The command is empty.");
  if (image !== undefined) {
    if (image.trim() === "") throw new BadInput("--image is empty. Give it an image's name, or leave it out.");
    if (engine !== undefined && !ENGINE_COMMANDS.includes(engine))
      throw new BadInput(`--engine must be ${ENGINE_COMMANDS.join(" or ")}.`);
    return { variables, image: await findImage(image, typed, engine), args: typed };
  }
  if (engine !== undefined) throw new BadInput("--engine needs --image.");
  if (program !== undefined) return { variables, command: [program, ...args] };
  if (pool)
    throw new BadInput(
      `Pool ${pool.name} runs your own program (client: app). Give its command after --, or its image with --image.`,
    );
  if (env.length > 0)
    throw new BadInput("--env is for a run of your own program. Give its command after --, or its image with --image.");
  return undefined;
}
