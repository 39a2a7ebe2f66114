import type { Plan } from '../plan.ts'
import type { Membership, TopicPartition } from '../transport.ts'
import type { Offer } from './assigner.ts'
import { Seat, type WorkingSeat } from './seat.ts'

/** The tasks assigned to this instance. */
export class Seats {
  all: readonly Seat[] = []
  /** Undefined between generations. */
  membership: Membership | undefined
  readonly #plan: Plan

  constructor(plan: Plan) {
    this.#plan = plan
  }

  get working(): WorkingSeat[] {
    return this.all.filter((seat): seat is WorkingSeat => this.works(seat))
  }

  /** Those that need a takeover, now or after their wait. */
  get vacant(): Seat[] {
    return this.membership ? this.all.filter((seat) => !this.works(seat)) : []
  }

  offers(): Offer[] {
    return [...this.#plan.stages.values()].map((stagePlan) => ({
      stage: stagePlan.stage.name,
      tasks: stagePlan.placement.partitions,
      topics: Object.fromEntries(stagePlan.inputs.map(({ topic }) => [topic.name, topic.info.partitions])),
      owned: this.all.filter((seat) => seat.stagePlan === stagePlan).map(({ id }) => id.partition),
    }))
  }

  /** Returns the seats that were lost. */
  assign(membership: Membership, partitions: readonly TopicPartition[]): Seat[] {
    const before = this.all
    this.all = [...this.#plan.stages.values()].flatMap((stagePlan) => {
      const mine = partitions.filter(({ topic }) => stagePlan.inputs.some((input) => input.topic.name === topic))
      return [...new Set(mine.map(({ partition }) => partition))].map(
        (partition) =>
          before.find((seat) => seat.stagePlan === stagePlan && seat.id.partition === partition) ??
          new Seat(stagePlan, partition),
      )
    })
    this.membership = membership
    const lost = before.filter((seat) => !this.all.includes(seat))
    for (const seat of lost) seat.discard()
    return lost
  }

  works(seat: Seat): boolean {
    return seat.verifiedIn !== undefined && seat.verifiedIn === this.membership
  }
}
