import type { Measure } from '../../state/backend.ts'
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

export interface StageOutline {
  readonly name: string
  readonly steps: readonly StepOutline[]
  readonly inputs: readonly { readonly topic: string; readonly step: string; readonly internal: boolean }[]
  /** Topics, internal ones included. */
  readonly writes: readonly string[]
  readonly tables: readonly string[]
}

/** Stores what commands need to know of the topology, so that they run without its code. */
export function saveOutline(settings: Settings, { stages, destinations }: Plan): Promise<void> {
  const outline = [...stages.values()].map(
    ({ stage, inputs }): StageOutline => ({
      name: stage.name,
      steps: stage.steps.map((step) => {
        const { stores = [], waiting } = step.role === 'processor' ? step.processor : {}
        const measure = waiting && { store: waiting.store.name, field: waiting.field }
        return { name: step.name, kind: step.kind, hasState: stores.length > 0, waiting: measure }
      }),
      inputs: inputs.map(({ topic, step }) => ({ topic: topic.name, step: step.name, internal: step.internal })),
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
