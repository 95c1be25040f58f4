import type { TopicOffsets } from "../../protocol/messages.ts";
import type { Positions } from "../thread-messages.ts";

export interface Position {
  readonly topic: string;
  readonly partition: number;
  /** The next offset to hand out, or -1 until that is known. Only PositionTracker changes this and the fields below. */
  offset: number;
  /** Its indexes in the last whole list that `take` returned. */
  topicAt: number;
  partitionAt: number;
  moved: boolean;
}

/** Lists the positions that are known. Those of a topic must be adjacent. `placed` is told the indexes of each. */
export function offsetsOf(
  positions: Position[],
  placed?: (position: Position, topicAt: number, partitionAt: number) => void,
): TopicOffsets[] {
  const topics: TopicOffsets[] = [];
  let last: TopicOffsets | undefined;
  for (const position of positions) {
    if (position.offset < 0) continue;
    if (last?.name !== position.topic) {
      last = { name: position.topic, partitions: [] };
      topics.push(last);
    }
    placed?.(position, topics.length - 1, last.partitions.length);
    last.partitions.push({ partitionIndex: position.partition, committedOffset: position.offset });
  }
  return topics;
}

/** Tracks which positions have changed since the last commit of all of them, for the commit session. */
export class PositionTracker {
  /** Null when a partition has been added or removed, so that the next commit needs the whole list. */
  #moved: Position[] | null = null;

  /** Advances a position past records that were handed out. */
  move(position: Position, offset: number): void {
    position.offset = offset;
    if (!position.moved) this.#moved?.push(position);
    position.moved = true;
  }

  /** Sets a position from a committed offset or a reset. An offset of -1 makes it unknown. */
  seek(position: Position, offset: number): void {
    position.offset = offset;
    this.listChanged();
  }

  listChanged(): void {
    this.#moved = null;
  }

  /** Returns the changes since the last call, or else the whole list. It returns `[]` if no position is known. */
  take(positions: Position[]): Positions | [] {
    const moved = this.#moved;
    if (moved) {
      this.#moved = [];
      for (const position of moved) position.moved = false;
      return {
        moves: moved.map(({ topicAt, partitionAt, offset }) => ({ topicAt, partitionAt, committedOffset: offset })),
      };
    }
    const all = offsetsOf(positions, (position, topicAt, partitionAt) => {
      position.topicAt = topicAt;
      position.partitionAt = partitionAt;
      position.moved = false;
    });
    if (all.length === 0) return [];
    this.#moved = [];
    return { all };
  }
}
