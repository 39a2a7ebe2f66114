import type { Measure } from '../../state/backend.ts'
import { storesOf } from '../../topology/stage.ts'
import type { Step } from '../../topology/step.ts'
import type { Plan } from '../plan.ts'
import { neverStarted } from './identity.ts'
import { changeSetting, readSetting, type Settings } from './settings.ts'

const OUTLINE = 'outline'

export interface StepOutline {
  readonly name: string
  readonly kind: string
  readonly hasState: boolean
  readonly waiting?: Measure
}

export interface InputOutline {
  readonly topic: string
  readonly step: string
  readonly internal: boolean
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
}

function measureOf(step: Step): Measure | undefined {
  if (step.role === 'queue') return { store: step.store.name, field: 'count' }
  const waiting = step.role === 'processor' ? step.processor.waiting : undefined
  return waiting && { store: waiting.store.name, field: waiting.field }
}

/** Stores what commands need to know of the topology, so that they run without its code. */
export function saveOutline(settings: Settings, { stages, destinations }: Plan): Promise<void> {
  const outline = [...stages.values()].map(
    ({ stage, inputs }): StageOutline => ({
      name: stage.name,
      steps: stage.steps.map((step) => ({
        name: step.name,
        kind: step.kind,
        hasState: storesOf(step).length > 0,
        waiting: measureOf(step),
      })),
      inputs: inputs.map(({ topic, step, rank }) => ({
        topic: topic.name,
        step: step.name,
        internal: step.internal,
        rank,
      })),
      writes: stage.sinks.flatMap(({ topic }) => destinations.get(topic)?.topic.name ?? []),
      tables: stage.tables.map(({ table }) => table.fullName),
    }),
  )
  return changeSetting(settings, OUTLINE, () => outline)
}

/** Of the topology that was started last. */
export async function readOutline(settings: Settings, app: string): Promise<StageOutline[]> {
  const outline = await readSetting<StageOutline[]>(settings, OUTLINE)
  if (outline) return outline
  throw neverStarted(app)
}

/** The stages that read these topics, and those that their records go on to. */
export function stagesFrom(first: readonly string[], outline: readonly StageOutline[]): StageOutline[] {
  const topics = new Set(first)
  const reads = (topic: string) => (stage: StageOutline) => stage.inputs.some((input) => input.topic === topic)
  for (const topic of topics) for (const next of outline.find(reads(topic))?.writes ?? []) topics.add(next)
  return outline.filter(({ inputs }) => inputs.some(({ topic }) => topics.has(topic)))
}
