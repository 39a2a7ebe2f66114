import { isTextSerde } from '../../core/serde.ts'
import type { Catalog, Measure } from '../../state/backend.ts'
import type { AnyStore } from '../../state/stores.ts'
import { storesOf } from '../../topology/stage.ts'
import type { ErrorPolicy, Step } from '../../topology/step.ts'
import type { Plan } from '../plan.ts'
import { neverStarted } from './identity.ts'
import { changeSetting, type Settings } from './settings.ts'

const OUTLINE = 'outline'
const CATALOG = 'catalog'

export interface StepOutline {
  readonly name: string
  readonly kind: string
  readonly stores: readonly string[]
  /** The keyed ones. */
  readonly punctuators: readonly string[]
  /** One of those is on event time. */
  readonly onEventTime: boolean
  readonly next: readonly string[]
  readonly waiting?: Measure
  readonly dependency?: string
  /** The topic or table that it writes. */
  readonly target?: string
}

export interface InputOutline {
  readonly topic: string
  readonly step: string
  readonly internal: boolean
  /** It holds a table, so it is always read from its start. */
  readonly table?: boolean
  /** Its priority's place in `PRIORITIES`. */
  readonly rank: number
}

export interface StageOutline {
  readonly name: string
  readonly steps: readonly StepOutline[]
  readonly inputs: readonly InputOutline[]
  /** Topics, internal ones included. */
  readonly writes: readonly string[]
  readonly tables: readonly string[]
  readonly stores: readonly AnyStore[]
  readonly onError: ErrorPolicy
  /** Set if it is grouped. */
  readonly partitions?: number
  /** A key's bytes are its UTF-8, so it can be placed without the topology's code. */
  readonly textKeys: boolean
}

function measureOf(step: Step): Measure | undefined {
  if (step.role === 'queue') return { store: step.store.name, field: 'count' }
  const waiting = step.role === 'processor' ? step.processor.waiting : undefined
  return waiting && { store: waiting.store.name, field: waiting.field }
}

function stepOutline(step: Step, { destinations }: Plan): StepOutline {
  const keyed = (step.role === 'processor' && step.processor.punctuators?.keyed) || {}
  return {
    name: step.name,
    kind: step.kind,
    stores: storesOf(step).map(({ name }) => name),
    punctuators: Object.keys(keyed),
    onEventTime: Object.values(keyed).some(({ eventTime }) => eventTime),
    next: step.next.map((edge) => edge.step.name),
    waiting: measureOf(step),
    dependency: step.role === 'queue' && step.kind === 'mapAsync' ? step.via.name : undefined,
    target:
      step.role === 'table'
        ? step.table.fullName
        : step.role === 'sink'
          ? destinations.get(step.topic)?.topic.name
          : undefined,
  }
}

/** What commands need to know of the topology, so that they run without its code. */
export function outlineOf(plan: Plan): StageOutline[] {
  return [...plan.stages.values()].map(({ stage, inputs, placement, onError }) => ({
    name: stage.name,
    steps: stage.steps.map((step) => stepOutline(step, plan)),
    inputs: inputs.map(({ topic, step, rank }) => ({
      topic: topic.name,
      step: step.name,
      internal: step.internal,
      table: step.table,
      rank,
    })),
    writes: stage.sinks.flatMap(({ topic }) => plan.destinations.get(topic)?.topic.name ?? []),
    tables: stage.tables.map(({ table }) => table.fullName),
    stores: stage.stores,
    onError,
    partitions: stage.grouped ? placement.partitions : undefined,
    textKeys: isTextSerde(placement.serde),
  }))
}

export async function saveOutline(
  settings: Settings,
  outline: readonly StageOutline[],
  catalog?: Catalog,
): Promise<void> {
  if (catalog) await changeSetting(settings, CATALOG, () => catalog)
  await changeSetting(settings, OUTLINE, () => outline)
}

/** JSON has null for a retention of `forever`. */
async function readSaved<T>(settings: Settings, name: string, app: string): Promise<T> {
  const text = await settings.readSetting(name)
  if (text === undefined) throw neverStarted(app)
  return JSON.parse(text, (field, value) => (value === null && field.endsWith('Ms') ? Infinity : value))
}

/** Of the topology that was started last. */
export function readOutline(settings: Settings, app: string): Promise<StageOutline[]> {
  return readSaved(settings, OUTLINE, app)
}

/** Of the topology that was started last. Its tables can be pruned, but not written. */
export function readCatalog(settings: Settings, app: string): Promise<Catalog> {
  return readSaved(settings, CATALOG, app)
}

/** The stages that read these topics, and those that their records go on to. */
export function stagesFrom(first: readonly string[], outline: readonly StageOutline[]): StageOutline[] {
  const topics = new Set(first)
  const reads = (topic: string) => (stage: StageOutline) => stage.inputs.some((input) => input.topic === topic)
  for (const topic of topics) for (const next of outline.find(reads(topic))?.writes ?? []) topics.add(next)
  return outline.filter(({ inputs }) => inputs.some(({ topic }) => topics.has(topic)))
}
