import { VirtualClock } from '../../core/virtual-clock.ts'
import { reconcile } from '../../runtime/admin/reconcile.ts'
import { seededIds } from '../../runtime/driver/seeded-ids.ts'
import { DEFAULT_TUNING } from '../../runtime/instance/host.ts'
import { MemoryCluster } from '../../runtime/memory/memory-cluster.ts'
import { BatchReader, BatchWriter } from '../../runtime/record-batch.ts'
import { MemoryBackend } from '../../state/memory/memory-backend.ts'
import { Dice } from './dice.ts'
import { Machine } from './machine.ts'

export const CALM = { delay: 0, failure: 0, freeze: 0, crash: 0, freezesAt: '', failsAt: '', crashesAt: '' }

/** Kafka, MySQL and some machines, on one virtual clock. It starts without faults. */
export class World {
  readonly clock = new VirtualClock(Date.UTC(2030, 0))
  readonly cluster = new MemoryCluster(this.clock)
  backend = new MemoryBackend(this.clock)
  readonly dice: Dice
  readonly newId: () => string
  machines: Machine[] = []
  tuning = DEFAULT_TUNING
  choresEveryMs = 0
  /** How often an instance looks for redrives. Never, if 0. */
  commandsEveryMs = 0
  /** The chance of each fault at each await point, and the calls at which it is far higher. */
  rates = CALM
  readonly downUntil = { mysql: 0, kafka: 0 }
  /** How often each fault has struck. */
  readonly faults: Record<string, number> = {}
  readonly defects: Error[] = []
  readonly log: string[] = []
  readonly #widths = new Map<string, number>()
  #started = 0
  #app = ''

  constructor(seed: number) {
    this.dice = new Dice(seed)
    this.newId = seededIds(String(seed))
  }

  get living() {
    return this.machines.filter(({ dead, stopping }) => !dead && !stopping)
  }

  /** As an operator's process reaches them, without faults. */
  get servers() {
    return { app: this.#app, backend: this.backend, transport: this.cluster.connect(), clock: this.clock }
  }

  reconcile() {
    return reconcile(this.servers, {})
  }

  trace(line: string) {
    this.log.push(`${this.clock.now() - Date.UTC(2030, 0)} ${line}`)
  }

  note(fault: string, detail: string) {
    this.faults[fault] = (this.faults[fault] ?? 0) + 1
    this.trace(`${fault} ${detail}`)
  }

  createTopic(name: string, partitions: number, info = {}) {
    this.cluster.createTopic(name, partitions, info)
    this.#widths.set(name, partitions)
  }

  launch(topology) {
    this.#app = topology.name
    const machine = new Machine(this, `m${++this.#started}`)
    this.machines.push(machine)
    void machine.start(topology)
    return machine
  }

  advance(ms: number) {
    return this.clock.advanceTo(this.clock.now() + ms)
  }

  send(
    topic: string,
    partition: number,
    value: string,
    key: string | null = null,
    timestamp = Math.floor(this.clock.now()),
  ) {
    const writer = new BatchWriter()
    writer.append({ key, value, timestamp, headers: [] })
    this.cluster.append(topic, partition, writer.finish())
  }

  /** What a `read_committed` reader sees, partition by partition. */
  read(topic: string) {
    const records: { key: string | undefined; text: string; partition: number }[] = []
    for (let partition = 0; partition < this.#widths.get(topic)!; partition++) {
      for (const batch of this.cluster.read(topic, partition, 0).batches) {
        const reader = new BatchReader(batch)
        for (let record = reader.next(); record; record = reader.next()) {
          records.push({ key: record.key?.toString(), text: String(record.value), partition })
        }
      }
    }
    return records
  }
}
