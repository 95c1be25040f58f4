/** The user's input is wrong: exit code 2. The message is printed as it is, so it names the cause. */
export class BadInput extends Error {}

/** The lab could not do its job: exit code 3. The message is one clear line. */
export class LabFailure extends Error {}

/** The user's own assignor failed during a run. The name survives the way back from a worker thread. */
export class AssignorFailure extends BadInput {
  override name = "AssignorFailure";
}
