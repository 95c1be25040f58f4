/** Translates between the scenario's names and those on the cluster. A name without the prefix is left as it is. */
export class RunNames {
  constructor(readonly prefix: string) {}

  /** `name` is a topic's name or a group's id. */
  onKafka(name: string): string {
    return this.prefix + name;
  }

  inScenario(name: string): string {
    return name.startsWith(this.prefix) ? name.slice(this.prefix.length) : name;
  }
}
