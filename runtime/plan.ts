import { PARTITIONERS } from '../core/partitioner.ts'
import type { Compression, Topic } from '../core/topic.ts'
import type { IdHasher } from '../state/ledger/id-hasher.ts'
import type { Lookup } from '../state/lookup-cache.ts'
import type { Store } from '../state/stores.ts'
import type { Stage } from '../topology/stage.ts'
import { type ErrorPolicy, reachableFrom, type SourceStep, type Step } from '../topology/step.ts'
import { keyBytes, type Placement, place } from './placement.ts'
import type { Controls } from './setup/controls.ts'
import type { TopicInfo, TopicPartition } from './transport.ts'

/** A topic that the app uses, as Kafka last described it. */
export interface LiveTopic {
  readonly name: string
  info: TopicInfo
  /** It has been deleted, and `info` is as it was. */
  missing?: boolean
}

export interface Input {
  readonly step: SourceStep
  readonly topic: LiveTopic
  /** Its priority's place in `PRIORITIES`. */
  readonly rank: number
  /** Where the app first read each partition, and of which topic of this name. Later partitions are read whole. */
  start: { readonly topicId: string; readonly offsets: readonly number[] }
}

export interface Destination {
  readonly topic: LiveTopic
  readonly compression: Compression
  readonly placement: Placement
}

export interface StagePlan {
  readonly stage: Stage
  readonly inputs: readonly Input[]
  /** Its `partitions` is the number of the stage's tasks. */
  readonly placement: Placement
  readonly onError: ErrorPolicy
  /** The highest of its inputs'. */
  readonly rank: number
}

/** A topology bound to real topics and to one store. */
export interface Plan {
  /** The topology's name after its namespace. It is the consumer group's too. */
  readonly app: string
  /** Random, so that a marker tells which MySQL database it came from. */
  readonly storeId: string
  readonly hasher: IdHasher
  readonly stages: ReadonlyMap<string, StagePlan>
  readonly topics: ReadonlyMap<string, LiveTopic>
  readonly destinations: ReadonlyMap<Topic<unknown>, Destination>
  readonly deadLetters: Destination | undefined
  readonly layoutNumber: number
  /** As MySQL last had them. */
  controls: Controls
}

/** A stage that keeps no state may read topics of different widths. */
export function inputsOf({ inputs }: StagePlan, partition: number): Input[] {
  return inputs.filter(({ topic }) => partition < topic.info.partitions)
}

/** The stages whose output reaches this one, furthest first. */
export function upstreamOf(plan: Plan, target: StagePlan): StagePlan[] {
  const seen = new Set<StagePlan>()
  const ordered: StagePlan[] = []
  const visit = ({ inputs }: StagePlan): void => {
    for (const writer of plan.stages.values()) {
      const writes = writer.stage.sinks.map(({ topic }) => plan.destinations.get(topic)?.topic)
      if (seen.has(writer) || !inputs.some(({ topic }) => writes.includes(topic))) continue
      seen.add(writer)
      visit(writer)
      ordered.push(writer)
    }
  }
  visit(target)
  return ordered
}

/** Whether the step gets records from several tasks, each of which goes at its own pace. */
export function isMixed(plan: Plan, stagePlan: StagePlan, step: Step): boolean {
  const sources = stagePlan.stage.sources.filter((source) => reachableFrom(source).includes(step))
  if (!sources.some(({ internal }) => internal)) return false
  const earlier = upstreamOf(plan, stagePlan)
  return sources.length > 1 || earlier.length > 1 || earlier[0].placement.partitions > 1
}

function ownerOf(plan: Plan, store: Store<unknown>): StagePlan {
  return plan.stages.values().find(({ stage }) => stage.stores.includes(store)) as StagePlan
}

/**
 * The stages that must have caught up before a task of this one reads: its global tables, and those that bring one side of
 * a table join while the other comes straight from a topic. The sides can then be merged by timestamp.
 */
export function awaitedBy(plan: Plan, stagePlan: StagePlan): StagePlan[] {
  const { lookups, processors, sources } = stagePlan.stage
  const earlier = upstreamOf(plan, stagePlan)
  const joinsTable = processors.some(({ kind }) => kind === 'join' || kind === 'leftJoin')
  const races = joinsTable && sources.some(({ internal }) => !internal) && !earlier.includes(stagePlan)
  return [...lookups.map((store) => ownerOf(plan, store)), ...(races ? earlier : [])]
}

export function lookupsOf(plan: Plan, { stage }: StagePlan): Lookup[] {
  return stage.lookups.map((store) => {
    const { placement } = ownerOf(plan, store)
    // Another instance may have learnt the partitioner.
    const partitionsOf = (key: string): number[] =>
      (placement.partitioner ? [placement.partitioner] : PARTITIONERS).map((partitioner) =>
        place({ ...placement, partitioner }, keyBytes(placement, key)),
      )
    return { store, partitionsOf }
  })
}

export function partitionsOf(topic: string, count: number): TopicPartition[] {
  return Array.from({ length: count }, (_, partition) => ({ topic, partition }))
}
