import type { Claim, OutboxBatch } from '../../state/backend.ts'
import { inputsOf } from '../plan.ts'
import type { Progress } from '../task/progress.ts'
import type { GroupOffset, Membership, TransactionalPublisher } from '../transport.ts'
import type { Host } from './host.ts'
import { formatMarker } from './marker.ts'
import type { Phase } from './observer.ts'
import type { Seat } from './seat.ts'

/** One task's checkpoint, as Kafka is to learn of it. */
export interface Publication {
  readonly seat: Seat
  readonly claim: Claim
  readonly progress: Progress
  readonly outbox: readonly OutboxBatch[]
}

/** The instance's one transactional publisher. */
export class Publishing {
  /** Never reused: a later owner fences it, and does not adopt it. */
  readonly transactionalId: string
  readonly #host: Host
  readonly #publisher: TransactionalPublisher
  /** A claim overwrites the last owner's id, so it is kept here until it has been fenced. */
  readonly #unfenced = new Set<string>()
  #ready = false

  constructor(host: Host) {
    this.#host = host
    this.transactionalId = `${host.plan.app}.${host.newId()}`
    this.#publisher = host.transport.publisher(this.transactionalId)
  }

  /** Settles whatever a failed transaction left open. Only then does a marker tell whether it committed. */
  async prepare(): Promise<void> {
    if (this.#ready) return
    await this.#publisher.init()
    this.#ready = true
  }

  /** Aborts what earlier owners left open, which would hold up readers until it timed out. */
  async fence(transactionalIds: readonly string[]): Promise<void> {
    for (const id of transactionalIds) if (id !== this.transactionalId) this.#unfenced.add(id)
    await Promise.all(
      [...this.#unfenced].map(async (id) => {
        await this.#host.transport.publisher(id).init()
        this.#unfenced.delete(id)
      }),
    )
  }

  /** All in one transaction. After a rejection the tasks must be taken over again, since it may have committed. */
  async publish(
    membership: Membership,
    publications: readonly Publication[],
    finished?: (phase: Phase) => void,
  ): Promise<void> {
    const batches = publications.flatMap(({ outbox }) => outbox)
    await this.prepare()
    this.#ready = false
    try {
      if (batches.length > 0) await this.#publisher.send(batches)
      await this.#publisher.sendOffsets(
        this.#host.plan.app,
        membership,
        publications.flatMap((each) => this.#offsets(each)),
      )
      finished?.('produce')
      await this.#publisher.commit()
    } catch (error) {
      // An open transaction holds up every reader, so it is aborted now. If that fails, the next takeover tries again.
      await this.prepare().catch(() => {})
      throw error
    }
    this.#ready = true
    finished?.('commit')
  }

  #offsets({ seat, claim, progress }: Publication): GroupOffset[] {
    const { partition } = claim
    const metadata = formatMarker(this.#host.plan.storeId, claim)
    return inputsOf(seat.stagePlan, partition)
      .filter(({ topic }) => progress.inputs[topic.name])
      .map(({ topic }) => ({ topic: topic.name, partition, offset: progress.inputs[topic.name].offset, metadata }))
  }
}
