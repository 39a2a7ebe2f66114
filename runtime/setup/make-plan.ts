import { ConfigError } from '../../core/errors.ts'
import { MAX_VALUE_BYTES } from '../../core/limits.ts'
import { bytes } from '../../core/serde.ts'
import { topic as defineTopic, type Topic } from '../../core/topic.ts'
import { DAY_MS, MIB } from '../../core/units.ts'
import type { Backend, Catalog } from '../../state/backend.ts'
import { recordsName } from '../../state/stores.ts'
import { policyOf } from '../../topology/error-policy.ts'
import { rankOf } from '../../topology/priority.ts'
import type { Stage } from '../../topology/stage.ts'
import type { SourceStep } from '../../topology/step.ts'
import type { Topology } from '../../topology/topology.ts'
import { type Destination, type Input, type LiveTopic, type Plan, partitionsOf, type StagePlan } from '../plan.ts'
import { parseProgress } from '../task/progress.ts'
import { readControls } from './controls.ts'
import { findTopics } from './find-topics.ts'
import { pinIdentity } from './identity.ts'
import { cutOff, readLayoutNumber } from './layout-number.ts'
import { admit, MANIFESTS, type Manifest, manifestOf } from './manifest.ts'
import { outlineOf, saveOutline } from './outline.ts'
import { changeSetting, readSetting, type Settings } from './settings.ts'
import { placementOf } from './stage-layout.ts'
import { pinStart, type StartHost, startOf } from './start-position.ts'

/** Room for the largest value, with its key and headers. */
const INTERNAL_BATCH_BYTES = MAX_VALUE_BYTES + MIB

export const DEFAULT_RESOLVED_MS = 30 * DAY_MS

export interface PlanHost extends StartHost {
  readonly backend: Settings & Pick<Backend, 'register' | 'readTasks'>
  readonly acceptChange: string | undefined
  /** How long resolved dead letters are kept. */
  readonly resolvedMs?: number
}

export function appName({ name }: Topology, namespace: string | undefined): string {
  return namespace ? `${namespace}.${name}` : name
}

export function internalTopic(app: string, step: string): string {
  return `${app}.${step}.repartition`
}

/** The topics that users must create. */
export function userTopics({ stages, deadLetterTopic }: Topology): string[] {
  const used = stages.flatMap(({ sources, sinks }) => [...sources, ...sinks]).filter(({ internal }) => !internal)
  return [...new Set([...used.map(({ topic }) => topic.name), ...(deadLetterTopic ? [deadLetterTopic] : [])])]
}

/** Checks the topology against Kafka and MySQL, and sets up what it needs. Safe when several instances do so at once. */
export async function makePlan(host: PlanHost, topology: Topology, app: string): Promise<Plan> {
  const { backend, transport, acceptChange } = host
  const layoutNumber = await readLayoutNumber(backend)
  // Going on would register names, and rewrite the outline, under a change that still needs both as they are.
  for (const row of await backend.readTasks()) {
    const { unfinished } = parseProgress(row.progress)
    if (unfinished !== undefined) throw cutOff(unfinished)
  }
  const topics = await findTopics(transport, userTopics(topology))
  const live = (name: string): LiveTopic => topics.get(name) as LiveTopic
  const { deadLetterTopic } = topology
  const deadLetters = deadLetterTopic ? deadLettersTo(live(deadLetterTopic)) : undefined
  // Missing rights on the group show here. Joining would only retry.
  await transport.peekGroupOffsets(app, partitionsOf(topology.stages[0].name, 1))
  const manifest = manifestOf(topology)
  admit(await readSetting(backend, MANIFESTS), manifest, acceptChange)

  const stages = new Map<string, StagePlan>()
  const destinations = new Map<Topic<unknown>, Destination>()
  for (const stage of topology.stages) {
    const placed = await planStage(host, app, stage, topics, [...stages.values()], (step) =>
      rankOf(step, topology.stages),
    )
    const rank = Math.max(...placed.inputs.map((input) => input.rank))
    const stagePlan = { ...placed, rank, onError: policyOf(stage, topology.stages) }
    stages.set(stage.name, stagePlan)
    for (const { step, topic } of stagePlan.inputs.filter(({ step }) => step.internal)) {
      destinations.set(step.topic, { topic, compression: step.topic.compression, placement: stagePlan.placement })
    }
    for (const { topic, internal } of stage.sinks)
      if (!internal) destinations.set(topic, writeTo(topic, live(topic.name)))
  }

  const catalog = catalogOf(topology, host.resolvedMs)
  await backend.register(catalog)
  // Recorded last, so that a start that fails leaves no topology to differ from and no position to go on from.
  await changeSetting<Manifest[]>(backend, MANIFESTS, (history) => admit(history, manifest, acceptChange))
  for (const { inputs } of stages.values()) for (const input of inputs) await pinStart(backend, input)
  const controls = await readControls(backend)
  const plan = {
    app,
    ...(await pinIdentity(backend)),
    stages,
    topics,
    destinations,
    deadLetters,
    layoutNumber,
    controls,
  }
  await saveOutline(backend, outlineOf(plan), catalog)
  return plan
}

/** Adds the stage's internal topics to `topics`. */
async function planStage(
  host: PlanHost,
  app: string,
  stage: Stage,
  topics: Map<string, LiveTopic>,
  earlier: readonly StagePlan[],
  rankOf: (step: SourceStep) => number,
): Promise<Omit<StagePlan, 'onError' | 'rank'>> {
  const inputs: Input[] = []
  for (const step of stage.sources.filter(({ internal }) => !internal)) {
    const topic = topics.get(step.topic.name) as LiveTopic
    inputs.push({ step, topic, rank: rankOf(step), start: await startOf(host, step, topic) })
  }
  const own = inputs.map(({ topic }) => topic)
  const writers = earlier.filter((other) =>
    other.stage.sinks.some((sink) => stage.sources.some(({ topic }) => topic === sink.topic)),
  )
  const origins = [...own, ...writers.flatMap((writer) => writer.inputs.map(({ topic }) => topic))].map(
    ({ info }) => info,
  )
  const placement = await placementOf(host, stage, own, Math.max(...origins.map((info) => info.partitions)))

  for (const step of stage.sources.filter(({ internal }) => internal)) {
    const name = internalTopic(app, step.name)
    const replicas = Math.max(...origins.map((info) => info.replicas))
    const shape = { partitions: placement.partitions, replicas, maxBatchBytes: INTERNAL_BATCH_BYTES }
    if ((await host.transport.describeTopics([name])).size === 0) await host.transport.createInternalTopic(name, shape)
    const topic = (await findTopics(host.transport, [name])).get(name) as LiveTopic
    topics.set(name, topic)
    inputs.push({ step, topic, rank: rankOf(step), start: await startOf(host, step, topic) })
  }
  return { stage, inputs, placement }
}

function writeTo({ key, partitioner, compression }: Topic<unknown>, topic: LiveTopic): Destination {
  const placement = {
    serde: key,
    partitioner,
    get partitions(): number {
      return topic.info.partitions
    },
  }
  return { topic, compression, placement }
}

function deadLettersTo(topic: LiveTopic): Destination {
  if (!topic.info.compacted) return writeTo(defineTopic<unknown>(topic.name, { value: bytes() }), topic)
  throw new ConfigError(
    'DEAD_LETTERS_COMPACTED',
    `Dead-letter topic "${topic.name}" is compacted, so it would lose records. Set its cleanup.policy to delete.`,
  )
}

export function catalogOf({ stages }: Topology, resolvedMs = DEFAULT_RESOLVED_MS): Catalog {
  const stores = stages.flatMap((stage) => stage.stores)
  const rows = stores.filter(({ kind }) => kind !== 'ledger')
  return {
    rows: rows.flatMap(({ kind, name }) => (kind === 'queue' ? [name, recordsName(name)] : name)),
    expiring: rows.filter(({ retentionMs }) => retentionMs < Infinity),
    tables: [...new Set(stages.flatMap(({ tables }) => tables.map(({ table }) => table)))],
    resolvedMs,
    deadlines: stages.flatMap(({ deadlines }) => deadlines),
    ledgers: stores.filter(({ kind }) => kind === 'ledger'),
  }
}
