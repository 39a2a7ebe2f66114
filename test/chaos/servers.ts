import { setTimeout as sleep } from 'node:timers/promises'
import { type Connection, findCoordinatorV4, metadataV12, produceV9 } from '@platformatic/kafka'
import { createConnection, type Connection as Session } from 'mysql2/promise'
import type { KafkaNode, KafkaService } from '../../scripts/services/kafka.ts'
import type { MysqlService } from '../../scripts/services/mysql.ts'
import type { Server } from '../../scripts/services/server.ts'
import { withBroker } from '../../scripts/services/with-broker.ts'
import { waitFor } from './wait-for.ts'

const HEAL_TIMEOUT_MS = 120_000
const PRODUCE_TIMEOUT_MS = 4000
const KEY_TYPES = { group: 0, transaction: 1 } as const

/** Kafka and MySQL as the harness reaches them: directly, and on a new connection each time, as any may just have died. */
export class Servers {
  readonly kafka: KafkaService
  readonly mysql: MysqlService
  #disturbedUntil = -Infinity

  constructor(kafka: KafkaService, mysql: MysqlService) {
    this.kafka = kafka
    this.mysql = mysql
  }

  /** `time` is by `performance.now()`. */
  disturbedSince(time: number): boolean {
    return this.#disturbedUntil >= time
  }

  /** Kills the servers and starts them again. Resolves once every replica is back in sync. One call at a time. */
  async crash(victims: readonly Server[], downMs: number): Promise<void> {
    this.#disturbedUntil = Infinity
    await Promise.all(victims.map((victim) => victim.kill()))
    await sleep(downMs)
    await Promise.all(victims.map((victim) => victim.restart()))
    if (!(await waitFor(HEAL_TIMEOUT_MS, () => this.#inSync()))) throw new Error("Kafka's replicas did not catch up.")
    this.#disturbedUntil = performance.now()
  }

  select<Row>(sql: string): Promise<Row[]> {
    return this.inSession(async (session) => (await session.query(sql))[0] as Row[])
  }

  async inSession<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const session = await createConnection(this.mysql.url)
    session.on('error', () => {})
    try {
      return await work(session)
    } finally {
      await session.end().catch(() => {})
    }
  }

  /** Calls `make` once the leader is reached, and returns the first offset. After a rejection the records may yet be there. */
  async produce(topic: string, partition: number, make: () => { key?: Buffer; value: Buffer }[]): Promise<number> {
    const { leader } = await this.leaderOf(topic, partition)
    const { responses } = await this.ask(leader, (broker) => {
      const envelope = { topic, partition, timestamp: BigInt(Date.now()) }
      const records = make().map((record) => ({ ...envelope, ...record }))
      return produceV9.api.async(broker, -1, PRODUCE_TIMEOUT_MS, records) as Promise<produceV9.ProduceResponse>
    })
    return Number(responses[0].partitionResponses[0].baseOffset)
  }

  ask<T>({ port }: KafkaNode, request: (connection: Connection) => Promise<T>): Promise<T> {
    return withBroker({ host: '127.0.0.1', port }, request)
  }

  async leaderOf(topic: string, partition: number): Promise<{ leader: KafkaNode; topicId: string }> {
    const { topics } = await this.#askAny((broker) => metadataV12.api.async(broker, [topic], false))
    const [{ topicId, partitions }] = topics
    const { leaderId } = partitions.find(({ partitionIndex }) => partitionIndex === partition)!
    return { leader: this.#node(leaderId), topicId }
  }

  async coordinatorOf(kind: keyof typeof KEY_TYPES, key: string): Promise<KafkaNode> {
    const { coordinators } = await this.#askAny((broker) => findCoordinatorV4.api.async(broker, KEY_TYPES[kind], [key]))
    return this.#node(coordinators[0].nodeId)
  }

  #node(id: number): KafkaNode {
    const node = this.kafka.nodes.find((each) => each.id === id)
    if (!node) throw new Error(`Kafka has no broker ${id}.`)
    return node
  }

  #askAny<T>(request: (connection: Connection) => Promise<T>): Promise<T> {
    return Promise.any(this.kafka.nodes.map((node) => this.ask(node, request)))
  }

  async #inSync(): Promise<boolean> {
    const { nodes } = this.kafka
    const views = await Promise.all(nodes.map((node) => this.ask(node, (to) => metadataV12.api.async(to, null, false))))
    const partitions = views.flatMap(({ topics }) => topics).flatMap(({ partitions }) => partitions)
    return partitions.every(({ isrNodes }) => isrNodes.length === nodes.length)
  }
}
