import type { TopicPartition } from '../transport.ts'

/** Nests partitions under their topics, as most requests want them. */
export function byTopic<Item extends TopicPartition, Entry>(
  items: readonly Item[],
  toEntry: (item: Item) => Entry,
): { name: string; partitions: Entry[] }[] {
  const groups = Map.groupBy(items, ({ topic }) => topic)
  return Array.from(groups, ([name, group]) => ({ name, partitions: group.map(toEntry) }))
}

/** Topic names have no colon, so no two partitions share a key. */
export function partitionKey(topic: string, partition: number): string {
  return `${topic}:${partition}`
}
