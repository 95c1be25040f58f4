import { Code, type ErrorCode } from "../protocol/errors.ts";
import { MemberEpoch, type ReplyBody, type RequestBody, type RequestOf } from "../protocol/messages.ts";
import { ClassicGroup } from "./classic/classic-group.ts";
import { CLASSIC_KEY, type ClassicRecord } from "./classic/generations.ts";
import { refuseJoin, refuseSync } from "./classic/replies.ts";
import { ConsumerGroup } from "./consumer/consumer-group.ts";
import { Epochs } from "./consumer/epochs.ts";
import { checkRegex, checkRequest, type Heartbeat, type HeartbeatReply, refuse } from "./consumer/heartbeat-checks.ts";
import { downgrade, upgrade } from "./consumer/migration.ts";
import { type GroupImage, imageAt, readImage } from "./consumer/stored-group.ts";
import type { GroupContext, Respond, Trigger } from "./group.ts";

/** A new group starts at this epoch, so its first join yields epoch 2. */
const FIRST_GROUP_EPOCH = 1;
const FIRST_COMMIT_VERSION_WITH_GROUP_NOT_FOUND = 9;

/** Finds the group that a request is for, or answers as Kafka does when there is none. */
export class Groups {
  readonly #groups = new Map<string, ClassicGroup | ConsumerGroup>();
  /** Once the groups are unloaded, they are all Dead. */
  #dead = false;

  constructor(private readonly context: GroupContext) {}

  /** Loads the stored groups. `existing` names the groups that start the run with committed offsets. */
  load(existing: string[]): void {
    this.#dead = false;
    for (const [groupId, { entries }] of this.context.store.groups) {
      const image = readImage(entries);
      if (image) {
        this.#createConsumer(groupId, image).epochs.resume();
        continue;
      }
      const record = entries.get(CLASSIC_KEY) as ClassicRecord | undefined;
      const group = this.#createClassic(groupId);
      if (record) group.generations.load(record);
    }
    for (const groupId of existing) {
      if (!this.#groups.has(groupId) && !this.context.store.deletedGroups.has(groupId)) this.#createClassic(groupId);
    }
  }

  /** Deletes an empty group. One with the same id would start again from the first generation. */
  delete(groupId: string): void {
    const group = this.#groups.get(groupId);
    (group instanceof ConsumerGroup ? group.epochs : group?.generations)?.dispose();
    this.#groups.delete(groupId);
    this.context.store.write({ deletedGroup: groupId });
  }

  all(): ReadonlyMap<string, ClassicGroup | ConsumerGroup> {
    return this.#groups;
  }

  /** On a clean shutdown, parked requests get NOT_COORDINATOR, so that their members look for the coordinator again. */
  unload(): void {
    this.#dead = true;
    for (const group of this.#groups.values()) {
      if (group instanceof ConsumerGroup) {
        group.epochs.dispose();
        continue;
      }
      const { awaitingJoin, awaitingSync } = group.generations.registry;
      group.generations.dispose();
      for (const [{ record }, respond] of awaitingJoin) respond(refuseJoin(Code.NOT_COORDINATOR, record.memberId));
      for (const respond of awaitingSync.values()) respond(refuseSync(Code.NOT_COORDINATOR));
    }
    this.#groups.clear();
  }

  join(request: RequestOf<"JoinGroup">, respond: Respond<"JoinGroup">): void {
    const { groupId, memberId, sessionTimeoutMs } = request.body;
    const { settings } = this.context;
    const inBounds =
      sessionTimeoutMs >= settings["group.min.session.timeout.ms"] &&
      sessionTimeoutMs <= settings["group.max.session.timeout.ms"];
    const found = this.#groups.get(groupId);
    // An empty group adopts the protocol of the next member to join.
    const group = found instanceof ConsumerGroup && found.epochs.state === "Empty" ? undefined : found;
    if (groupId === "") respond(refuseJoin(Code.INVALID_GROUP_ID, memberId));
    else if (!inBounds) respond(refuseJoin(Code.INVALID_SESSION_TIMEOUT, memberId));
    else if (this.#dead) respond(refuseJoin(Code.COORDINATOR_NOT_AVAILABLE, memberId));
    else if (group || memberId === "") (group ?? this.#openClassic(groupId)).join(request, respond);
    else {
      // Kafka has deleted the empty consumer group by the time that it finds the member unknown.
      if (found) this.#openClassic(groupId);
      this.#groups.delete(groupId);
      respond(refuseJoin(Code.UNKNOWN_MEMBER_ID, memberId));
    }
  }

  consumerHeartbeat(request: Heartbeat): HeartbeatReply {
    const { body } = request;
    const { groupId } = body;
    const group = this.#groups.get(groupId);
    const invalid = checkRequest(request, this.context.settings);
    if (invalid) return invalid;
    if (this.#dead) return refuse(Code.COORDINATOR_NOT_AVAILABLE, "The coordinator is shutting down.");
    if (group instanceof ConsumerGroup) return group.consumerHeartbeat(request);
    if (body.memberEpoch !== MemberEpoch.JOIN)
      return refuse(Code.GROUP_ID_NOT_FOUND, `${groupId} is no consumer group.`);

    const populated = group && group.generations.state !== "Empty";
    const image = populated ? upgrade(group.generations, body, this.context) : imageAt(FIRST_GROUP_EPOCH, []);
    if ("errorCode" in image) return image;
    // A join that is refused leaves the group as it was.
    const refusal = checkRegex(body.subscribedTopicRegex);
    if (refusal) return refusal;
    group?.generations.dispose();
    const successor = this.#createConsumer(groupId, image);
    successor.epochs.takeOver();
    return successor.consumerHeartbeat(request);
  }

  admitOffsetFetch(body: RequestBody<"OffsetFetch">): ErrorCode {
    return this.#groups.get(body.groupId)?.admitOffsetFetch(body) ?? Code.NONE;
  }

  sync(request: RequestOf<"SyncGroup">, respond: Respond<"SyncGroup">): void {
    const group = this.#groups.get(request.body.groupId);
    if (group) group.sync(request, respond);
    else respond(refuseSync(this.#missing(request.body)));
  }

  heartbeat(body: RequestBody<"Heartbeat">): ErrorCode {
    return this.#groups.get(body.groupId)?.heartbeat(body) ?? this.#missing(body);
  }

  leave(body: RequestBody<"LeaveGroup">): ReplyBody<"LeaveGroup"> {
    const group = this.#groups.get(body.groupId);
    if (group) return group.leave(body);
    const errorCode = this.#missing(body);
    if (errorCode !== Code.UNKNOWN_MEMBER_ID) return { errorCode, members: [] };
    const members = body.members.map(({ memberId, groupInstanceId }) => ({ memberId, groupInstanceId, errorCode }));
    return { errorCode: Code.NONE, members };
  }

  admitCommit(request: RequestOf<"OffsetCommit">): ErrorCode {
    const { groupId, generationIdOrMemberEpoch } = request.body;
    if (this.#dead) return Code.COORDINATOR_NOT_AVAILABLE;
    const group = this.#groups.get(groupId) ?? (generationIdOrMemberEpoch < 0 ? this.#createClassic(groupId) : null);
    if (group) return group.admitCommit(request);
    const recent = (request.apiVersion ?? Infinity) >= FIRST_COMMIT_VERSION_WITH_GROUP_NOT_FOUND;
    return recent ? Code.GROUP_ID_NOT_FOUND : Code.ILLEGAL_GENERATION;
  }

  #missing({ groupId }: { groupId: string }): ErrorCode {
    if (groupId === "") return Code.INVALID_GROUP_ID;
    return this.#dead ? Code.COORDINATOR_NOT_AVAILABLE : Code.UNKNOWN_MEMBER_ID;
  }

  #createConsumer(groupId: string, image: GroupImage): ConsumerGroup {
    const handOver = (trigger: Trigger | null): void => {
      // Each session restarts with the member's own timeout. After a coordinator restart the event log has the group's
      // timeout instead, so `renew` reports the change.
      for (const member of epochs.registry.members.values()) epochs.renew(member, "migration");
      epochs.dispose();
      this.#createClassic(groupId).generations.takeOver(downgrade(epochs), trigger);
    };
    const epochs: Epochs = new Epochs(groupId, this.context, handOver, image);
    const group = new ConsumerGroup(epochs, this.context);
    this.#groups.set(groupId, group);
    return group;
  }

  /** Creates a classic group where there is no group, or only an empty consumer group. */
  #openClassic(groupId: string): ClassicGroup {
    const former = this.#groups.get(groupId);
    const group = this.#createClassic(groupId);
    if (former instanceof ConsumerGroup) {
      former.epochs.dispose();
      group.generations.takeOver({ generation: 0, members: [] }, null);
    }
    return group;
  }

  #createClassic(groupId: string): ClassicGroup {
    const group = new ClassicGroup(groupId, this.context);
    this.#groups.set(groupId, group);
    return group;
  }
}
