import { TopologyError } from '../core/errors.ts'
import { type Edge, MAIN_OUTLET, type Step } from './step.ts'

type Draft<S extends Step> = S extends Step ? Omit<S, 'name' | 'next'> & { readonly name?: string } : never

/** From the most that is known of a record's place to the least. */
export const KINDS = ['grouped', 'plain', 'spread'] as const
export type Kind = (typeof KINDS)[number]

/** Where a stream's records come out. */
export interface Tail {
  readonly graph: Graph
  readonly step: Step
  readonly outlet: string
  readonly kind: Kind
  /** Keys may have changed since the records were placed. */
  readonly rekeyed: boolean
}

export function follow(tail: Tail, step: Step, outlet = MAIN_OUTLET): Tail {
  return { ...tail, step, outlet }
}

/** Adds a step after the tail, and after any others. */
export function append(tail: Tail, draft: Draft<Step>, ...others: Tail[]): Tail {
  return follow(tail, tail.graph.add(draft, [tail, ...others]))
}

/** The steps of a topology while it is being defined. */
export class Graph {
  readonly #steps = new Map<string, Step>()
  readonly #counts = new Map<string, number>()
  #frozen = false

  /** A step that has no name is numbered within its kind. */
  add(draft: Draft<Step>, parents: readonly Tail[]): Step {
    const name = draft.name ?? this.nameFor(draft.kind)
    if (this.#frozen) {
      throw new TopologyError(
        'TOPOLOGY_FROZEN',
        `Step "${name}" was added after the function given to topology() returned. Add every step inside it.`,
      )
    }
    if (parents.some(({ graph }) => graph !== this)) {
      throw new TopologyError('FOREIGN_STREAM', `Step "${name}" joins streams of two topologies. Use a topic instead.`)
    }
    this.#checkFree(name, draft)
    const step = { ...draft, name, next: [] } as Step
    this.#steps.set(name, step)
    for (const parent of parents) (parent.step.next as Edge[]).push({ outlet: parent.outlet, step })
    return step
  }

  nameFor(kind: string): string {
    const count = (this.#counts.get(kind) ?? 0) + 1
    this.#counts.set(kind, count)
    return `${kind}#${count}`
  }

  /** The steps, each after its parents. */
  freeze(): Step[] {
    this.#frozen = true
    for (const step of this.#steps.values()) Object.freeze(Object.freeze(step).next)
    return [...this.#steps.values()]
  }

  #checkFree(name: string, draft: Draft<Step>): void {
    const other = this.#steps.get(name)
    if (!other) return
    if (other.kind === 'stream' && draft.kind === 'stream') {
      throw new TopologyError(
        'TOPIC_READ_TWICE',
        `Topic "${name}" is read twice. Call stream() or table() once, keep the result, and add both branches to it.`,
      )
    }
    throw new TopologyError(
      'DUPLICATE_NAME',
      `Two steps are named "${name}" (${other.kind} and ${draft.kind}). Names identify state, so rename one.`,
    )
  }
}
