import type { TopicPartition } from '../transport.ts'

/** What a member tells the leader. Members differ during a rolling deploy, so each describes its own stages. */
export interface Offer {
  readonly stage: string
  readonly tasks: number
  /** The number of partitions of each input. */
  readonly topics: Readonly<Record<string, number>>
  readonly owned: readonly number[]
}

interface Share {
  readonly member: string
  readonly offer: Offer
  readonly partitions: number[]
}

/** Balanced within each stage, and within that, a task stays where it is. */
export function assign(members: ReadonlyMap<string, readonly Offer[]>): Map<string, TopicPartition[]> {
  const assigned = new Map([...members.keys()].sort().map((member): [string, TopicPartition[]] => [member, []]))
  const all = [...assigned.keys()].flatMap((member) =>
    (members.get(member) ?? []).map((offer): Share => ({ member, offer, partitions: [] })),
  )
  const load = ({ member }: Share): number => assigned.get(member)?.length ?? 0
  for (const shares of Map.groupBy(all, ({ offer }) => offer.stage).values()) {
    // Members with least from earlier stages come first, so that the remainders do not all land on one.
    divide(shares.sort((a, b) => load(a) - load(b)))
    for (const { member, offer, partitions } of shares) {
      for (const [topic, count] of Object.entries(offer.topics)) {
        for (const partition of partitions) if (partition < count) assigned.get(member)?.push({ topic, partition })
      }
    }
  }
  return assigned
}

function divide(shares: readonly Share[]): void {
  const tasks = Math.max(...shares.map(({ offer }) => offer.tasks))
  const least = Math.floor(tasks / shares.length)
  const free = new Set(Array(tasks).keys())
  let spare = tasks % shares.length
  for (const { offer, partitions } of shares) {
    for (const partition of offer.owned) {
      const fits = partitions.length < least || (partitions.length === least && spare > 0)
      if (!fits || !free.delete(partition)) continue
      if (partitions.push(partition) > least) spare--
    }
  }
  for (const partition of free) {
    const able = shares.filter(({ offer }) => partition < offer.tasks)
    able
      .reduce((best, share) => (share.partitions.length < best.partitions.length ? share : best))
      .partitions.push(partition)
  }
}
