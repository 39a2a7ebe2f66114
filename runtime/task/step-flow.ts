import { StopError } from '../../core/errors.ts'
import { identifier } from '../../core/options.ts'
import type { AnyRecord, Flow } from '../../processors/operator.ts'
import { MAIN_OUTLET, type Step } from '../../topology/step.ts'
import { countsOwnPasses, type StepCounts } from './step-counts.ts'
import { countName } from './tally.ts'
import type { Effect, Scope } from './unit.ts'

const MAX_LABELS = 100

export type Receive = (record: AnyRecord) => void

export interface Target {
  readonly outlet: string
  readonly name: string
  readonly receive: Receive
}

interface Outlet {
  readonly targets: readonly Target[]
  readonly counter: number
}

/** The way on from one step. */
export class StepFlow implements Flow {
  readonly #scope: Scope
  readonly #name: string
  readonly #counts: StepCounts
  readonly #outlets = new Map<string, Outlet>()
  readonly #main: Outlet | undefined
  readonly #labels = new Set<string>()
  readonly #drops = new Map<string, Effect>()

  constructor(scope: Scope, step: Step, targets: readonly Target[], counts: StepCounts) {
    this.#scope = scope
    this.#name = step.name
    this.#counts = counts
    const keeps = step.role === 'processor' || step.role === 'queue'
    const passed = !keeps && countsOwnPasses(step) ? [countName('passed', step.name)] : []
    for (const [outlet, some] of Map.groupBy(targets, (target) => target.outlet)) {
      const counter = counts.counter(...passed, ...some.map(({ name }) => countName('in', name)))
      this.#outlets.set(outlet, { targets: some, counter })
    }
    this.#main = this.#outlets.get(MAIN_OUTLET)
  }

  forward(record: AnyRecord, outlet?: string): void {
    const { unit } = this.#scope
    const way = outlet === undefined ? this.#main : this.#outlets.get(outlet)
    if (way) {
      this.#counts.add(way.counter, 1)
      for (const target of way.targets) {
        unit.step = target.name
        target.receive(record)
      }
    }
    unit.step = this.#name
    if (!way) this.drop('unrouted')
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
