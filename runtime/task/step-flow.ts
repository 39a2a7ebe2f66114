import { StopError } from '../../core/errors.ts'
import { identifier } from '../../core/options.ts'
import type { AnyRecord, Flow } from '../../processors/operator.ts'
import { MAIN_OUTLET } from '../../topology/step.ts'
import { countName } from './tally.ts'
import type { Effect, Scope } from './unit.ts'

const MAX_LABELS = 100

export type Receive = (record: AnyRecord) => void

export interface Target {
  readonly outlet: string
  readonly name: string
  readonly receive: Receive
}

/** The way on from one step. */
export class StepFlow implements Flow {
  readonly #scope: Scope
  readonly #name: string
  readonly #targets: readonly Target[]
  readonly #labels = new Set<string>()
  readonly #drops = new Map<string, Effect>()

  constructor(scope: Scope, name: string, targets: readonly Target[]) {
    this.#scope = scope
    this.#name = name
    this.#targets = targets
  }

  forward(record: AnyRecord, outlet = MAIN_OUTLET): void {
    const { unit } = this.#scope
    let routed = false
    for (const target of this.#targets) {
      if (target.outlet !== outlet) continue
      routed = true
      unit.step = target.name
      target.receive(record)
    }
    unit.step = this.#name
    if (!routed) this.drop('unrouted')
  }

  drop(reason: string): void {
    let effect = this.#drops.get(reason)
    if (!effect) {
      this.checkLabel(reason)
      effect = { kind: 'count', name: countName('dropped', this.#name, reason) }
      this.#drops.set(reason, effect)
    }
    this.#scope.unit.add(effect)
  }

  /** Keeps record contents out of metrics. */
  checkLabel(label: string): void {
    if (this.#labels.has(label)) return
    if (!identifier.safeParse(label).success || this.#labels.size >= MAX_LABELS) {
      const rule = `at most ${MAX_LABELS} fixed words of letters, digits, "_" and "-"`
      throw this.#scope.unit.fail(
        new StopError('BAD_LABEL', `A step's drop reasons and metric labels must be ${rule}.`),
      )
    }
    this.#labels.add(label)
  }
}
