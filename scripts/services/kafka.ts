import { execFile } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { metadataV12 } from '@platformatic/kafka'
import { freePort } from './free-port.ts'
import { installTool, ToolUnavailableError } from './install-tool.ts'
import { retryUntil } from './retry-until.ts'
import { type Server, startServer } from './server.ts'
import { withBroker } from './with-broker.ts'
import { Workspace } from './workspace.ts'

type Properties = Readonly<Record<string, string | number | boolean>>

export interface KafkaOptions {
  /** An Apache Kafka release. Default 4.4.0. */
  readonly version?: string
  /** Default 1. From 3 on, topics have 3 replicas, of which 2 must be in sync. Every broker is also a controller. */
  readonly brokers?: number
  /** Server properties for every broker, over the defaults. */
  readonly properties?: Properties
  /** The default, `light`, leaves the CPU to the tests. Measure with `full`, the JVM's normal compiler and collector. */
  readonly jit?: 'light' | 'full'
}

export interface KafkaNode extends Server {
  readonly id: number
  readonly port: number
}

export interface KafkaService {
  /** Each as `host:port`. */
  readonly brokers: string[]
  readonly nodes: KafkaNode[]
  /** Ends the brokers and removes their data. */
  stop(): Promise<void>
}

interface Address {
  readonly id: number
  readonly port: number
  readonly controllerPort: number
}

const HOST = '127.0.0.1'
const JVM_FLAGS = {
  light: ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'],
  full: ['-Xmx1g'],
}
// Without the first, a killed JVM leaves a statistics file in the system's temporary folder.
const COMMON_FLAGS = ['-XX:-UsePerfData', '-Djava.io.tmpdir=.', '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn']

/** Starts Apache Kafka (KRaft) on loopback, installing it on first use. Resolves once every broker knows all others. */
export async function startKafka(options: KafkaOptions = {}): Promise<KafkaService> {
  const { version = '4.4.0', brokers: count = 1, properties = {}, jit = 'light' } = options
  if (!Number.isInteger(count) || count < 1) throw new RangeError(`brokers is ${count}; it must be 1, 2, 3...`)
  const java = await findJava()
  const home = await installTool('kafka', `kafka-${version}`, version)
  const jvm = (kind: 'light' | 'full'): string[] => [...JVM_FLAGS[kind], ...COMMON_FLAGS, '-cp', join(home, 'lib', '*')]

  const cluster: Address[] = []
  for (let id = 1; id <= count; id++) cluster.push({ id, port: await freePort(), controllerPort: await freePort() })
  const clusterId = randomBytes(16).toString('base64url')
  const workspace = new Workspace('kafka')

  async function startNode(address: Address): Promise<KafkaNode> {
    const name = `kafka-${address.id}`
    const config = `${name}.properties`
    const lines = Object.entries({ ...defaultProperties(address, cluster), ...properties })
    await writeFile(join(workspace.folder, config), lines.map(([key, value]) => `${key}=${value}\n`).join(''))
    // One argument, because an id may begin with a dash.
    const format = ['kafka.tools.StorageTool', 'format', `--cluster-id=${clusterId}`, '--config', config]
    await workspace.run(name, java, [...jvm('light'), ...format])
    const server = await startServer(
      () => workspace.start(name, java, [...jvm(jit), 'kafka.Kafka', config]),
      () => expectBrokers(address, [address]),
    )
    return Object.assign(server, { id: address.id, port: address.port })
  }

  try {
    const nodes = await Promise.all(cluster.map(startNode))
    const deadline = AbortSignal.timeout(30_000)
    for (const address of cluster) await retryUntil(deadline, () => expectBrokers(address, cluster))
    return { brokers: cluster.map(({ port }) => `${HOST}:${port}`), nodes, stop: () => workspace.close() }
  } catch (error) {
    await workspace.close()
    throw error
  }
}

function defaultProperties({ id, port, controllerPort }: Address, cluster: readonly Address[]): Properties {
  const replicas = Math.min(cluster.length, 3)
  const minInSync = Math.max(replicas - 1, 1)
  return {
    'process.roles': 'broker,controller',
    'node.id': id,
    'controller.quorum.voters': cluster.map((node) => `${node.id}@${HOST}:${node.controllerPort}`).join(','),
    listeners: `PLAINTEXT://${HOST}:${port},CONTROLLER://${HOST}:${controllerPort}`,
    'advertised.listeners': `PLAINTEXT://${HOST}:${port}`,
    'controller.listener.names': 'CONTROLLER',
    'log.dirs': `data-${id}`,
    'default.replication.factor': replicas,
    'min.insync.replicas': minInSync,
    'offsets.topic.replication.factor': replicas,
    'offsets.topic.num.partitions': 3,
    'transaction.state.log.replication.factor': replicas,
    'transaction.state.log.min.isr': minInSync,
    'transaction.state.log.num.partitions': 3,
    'group.initial.rebalance.delay.ms': 0,
    'auto.create.topics.enable': false,
    // Otherwise records with old timestamps go at the next check, in the middle of whichever test is running.
    'log.retention.check.interval.ms': 2 ** 31 - 1,
  }
}

async function expectBrokers(asked: Address, expected: readonly Address[]): Promise<void> {
  const { brokers } = await withBroker({ host: HOST, port: asked.port }, (broker) => metadataV12.api.async(broker, []))
  const missing = expected.find(({ id }) => !brokers.some(({ nodeId }) => nodeId === id))
  if (missing) throw new Error(`Kafka broker ${asked.id} does not list broker ${missing.id} as live.`)
}

async function findJava(): Promise<string> {
  const java = process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin', 'java') : 'java'
  const { stdout } = await promisify(execFile)(java, ['--version']).catch(() => ({ stdout: '' }))
  if (Number(/\d+/.exec(stdout)?.[0]) >= 17) return java
  throw new ToolUnavailableError(`Kafka needs Java 17 or later, and "${java}" is missing or older.`)
}
