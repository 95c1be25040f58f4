import type { TopicOffsets } from "../../protocol/messages.ts";
import type { Positions } from "../thread-messages.ts";

export interface Position {
  readonly topic: string;
  readonly partition: number;
  /** The next offset to hand out, or -1 until that is known. Only the ledger changes this and what follows. */
  offset: number;
  /** Its place in the list that was last taken whole. */
  topicAt: number;
  partitionAt: number;
  moved: boolean;
}

/** Those that are known. Each topic's must come together. `placed` hears where each one went. */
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

/** Notes which positions have moved since the last commit of them all, so that the next need name only those. */
export class PositionLedger {
  /** Null when the list itself has changed. */
  #moved: Position[] | null = null;

  /** Records were handed out. */
  move(position: Position, offset: number): void {
    position.offset = offset;
    if (!position.moved) this.#moved?.push(position);
    position.moved = true;
  }

  /** The position was found, or lost. */
  seek(position: Position, offset: number): void {
    position.offset = offset;
    this.relist();
  }

  relist(): void {
    this.#moved = null;
  }

  /** An empty list if no position is known. */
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
