import { MIB } from '../../core/units.ts'
import type { OutboxBatch } from '../../state/backend.ts'
import type { Destination } from '../plan.ts'
import { BatchWriter, type OutgoingRecord } from '../record-batch.ts'
import type { Transport } from '../transport.ts'
import { countName, type Tally } from './tally.ts'
import type { Emit } from './unit.ts'

/** Larger batches compress no better, and make readers hold more. */
const BATCH_BYTES = MIB / 2

export type OnOutput = ((topic: string) => void) | undefined

interface Placed extends Omit<Emit, 'kind' | 'destination'> {
  readonly destination: Omit<Destination, 'placement'>
}

interface Draft {
  readonly destination: Placed['destination']
  readonly partition: number
  readonly writer: BatchWriter
  count: number
  /** Stands in for a record that is too large even when compressed. */
  readonly fallback?: OutgoingRecord
}

/** A task's outputs since its last checkpoint, written straight into record batches. */
export class Outputs {
  bytes = 0
  readonly #onOutput: OnOutput
  readonly #drafts: Draft[] = []
  /** By topic, then partition. */
  readonly #open = new Map<string, (Draft | undefined)[]>()

  constructor(onOutput: OnOutput) {
    this.#onOutput = onOutput
  }

  /** With a `fallback`, the record may be larger than its topic accepts. */
  add(emit: Placed, fallback?: OutgoingRecord): void {
    const { destination, partition, size } = emit
    const { name, info } = destination.topic
    let open = this.#open.get(name)
    if (!open) {
      open = []
      this.#open.set(name, open)
    }
    let draft = open[partition]
    if (!draft || draft.writer.size + size > Math.min(BATCH_BYTES, info.maxBatchBytes)) {
      draft = { destination, partition, writer: new BatchWriter(draft ? BATCH_BYTES : size), count: 0, fallback }
      this.#drafts.push(draft)
    }
    open[partition] = fallback ? undefined : draft
    draft.writer.append(emit)
    draft.count++
    this.bytes += size
    this.#onOutput?.(name)
  }

  countInto(tally: Tally): void {
    for (const { destination, count } of this.#drafts) tally.add(countName('written', destination.topic.name), count)
  }

  toOutbox(transport: Transport): Promise<OutboxBatch[]> {
    return Promise.all(
      this.#drafts.map(async ({ destination: { topic, compression }, partition, writer, fallback }) => {
        const batch = await transport.compress(writer.finish(), compression)
        const stored = topic.info.keepsCompression ? batch.length : writer.size
        const fits = !fallback || stored <= topic.info.maxBatchBytes
        return { topic: topic.name, partition, batch: fits ? batch : alone(fallback) }
      }),
    )
  }
}

function alone(record: OutgoingRecord): Buffer {
  const writer = new BatchWriter()
  writer.append(record)
  return writer.finish()
}
