import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { Admin, ConfigResourceTypes, IncrementalAlterConfigOperationTypes, Producer } from '@platformatic/kafka'
import {
  type App,
  createApp,
  json,
  optionsFromEnv,
  type Processor,
  store,
  type Topology,
  topic,
  topology,
} from 'millrace'
import type { TestContext } from 'vitest'
import { createTopics } from '../../scripts/services/topics.ts'
import { ROOT, type Variables } from './deployment.ts'
import { readTopic, type Stored } from './read-topic.ts'
import { freshDatabase, kafkaBrokers, uniqueName } from './services.ts'

type Configs = Record<string, string | number>

export interface Command {
  /** Standard output and error so far. */
  output(): string
  readonly status: Promise<number | null>
  kill(signal: NodeJS.Signals): void
}

const total = store<number>('total')

/** Forwards each key's running total, so that every output shows which records its state has seen. */
export const adding: Processor<number, number> = {
  stores: [total],
  process({ value }, context) {
    const sum = (context.state(total).get() ?? 0) + value
    context.state(total).set(sum)
    context.forward(sum)
  },
}

/** Keys that Java's partitioner puts in partitions 0 and 1 of two. */
const KEYS = ['a', 'd']

/** One test's topics, database and apps. It cleans up through the test's own context, so tests can run concurrently. */
export class Scene {
  readonly namespace = uniqueName('scene')
  readonly input = topic(`${this.namespace}-input`, { value: json<number>(), partitioner: 'java' })
  readonly output = topic(`${this.namespace}-output`, { value: json<unknown>() })
  readonly sums = topology('job', (builder) =>
    builder.stream(this.input).groupByKey().process('add', adding).to(this.output),
  )
  readonly copies = topology('job', (builder) => builder.stream(this.input).to(this.output))
  readonly group = `${this.namespace}.job`
  readonly env: Variables
  /** The messages of all its apps. */
  readonly log: string[] = []
  readonly admin: Admin
  readonly producer: Producer
  readonly #context: TestContext
  readonly #brokers: readonly string[]

  constructor(context: TestContext, mysqlUrl: string, brokers: readonly string[] = kafkaBrokers!) {
    this.#context = context
    this.#brokers = brokers
    this.env = {
      KAFKA_BROKERS: brokers.join(','),
      MYSQL_URL: mysqlUrl,
      MILLRACE_NAMESPACE: this.namespace,
      MILLRACE_HTTP_PORT: '0',
    }
    const client = { clientId: 'millrace-tests', bootstrapBrokers: [...brokers], timeout: 30_000 }
    this.admin = new Admin(client)
    this.producer = new Producer({ ...client, metadataMaxAge: 0 })
    context.onTestFinished(async ({ task }) => {
      await Promise.all([this.admin.close(), this.producer.close()])
      if (task.result?.state === 'fail') console.error(`"${task.name}" logged:\n${this.log.slice(-15).join('\n')}`)
    })
  }

  /** With a database of its own, and both topics. */
  static async create(context: TestContext, partitions = 1, inputConfigs: Configs = {}): Promise<Scene> {
    const scene = new Scene(context, await freshDatabase())
    await Promise.all([
      scene.createTopic(scene.input.name, partitions, inputConfigs),
      scene.createTopic(scene.output.name),
    ])
    return scene
  }

  createTopic(name: string, partitions = 1, configs: Configs = {}): Promise<void> {
    return createTopics(this.#brokers, { [name]: partitions }, { 'retention.ms': -1, ...configs })
  }

  async deleteTopic(name: string): Promise<void> {
    await this.admin.deleteTopics({ topics: [name] })
    await this.#context.expect.poll(() => this.admin.listTopics()).not.toContain(name)
  }

  async widen(name: string, count: number): Promise<void> {
    await this.admin.createPartitions({ topics: [{ name, count, assignments: null }] })
    const width = async () => (await this.admin.metadata({ topics: [name], forceUpdate: true })).topics.get(name)
    await this.#context.expect.poll(width).toMatchObject({ partitionsCount: count })
  }

  configure(resourceName: string, name: string, value: number): Promise<void> {
    const configs = [{ name, configOperation: IncrementalAlterConfigOperationTypes.SET, value: String(value) }]
    return this.admin.incrementalAlterConfigs({
      resources: [{ resourceType: ConfigResourceTypes.TOPIC, resourceName, configs }],
    })
  }

  /** As JSON. */
  async send(values: readonly unknown[], partition = 0, topic = this.input.name): Promise<void> {
    const key = Buffer.from(KEYS[partition])
    const messages = values.map((value) => ({ topic, partition, key, value: Buffer.from(JSON.stringify(value)) }))
    await this.producer.send({ messages, acks: -1 })
  }

  read(topic = this.output.name): Promise<Stored[]> {
    return readTopic(this.#brokers, topic)
  }

  async values(topic = this.output.name): Promise<unknown[]> {
    return (await this.read(topic)).map(({ value }) => JSON.parse(value as string))
  }

  /** Waits for as many outputs, which must then be these. */
  async expectOutputs(expected: readonly unknown[], topic = this.output.name): Promise<void> {
    const { expect } = this.#context
    await expect
      .poll(async () => (await this.read(topic)).length, { interval: 250 })
      .toBeGreaterThanOrEqual(expected.length)
    expect(await this.values(topic)).toEqual(expected)
  }

  async start(job: Topology = this.sums, env: Variables = {}): Promise<App> {
    const record = (fields: object, message: string) => void this.log.push(`${message} ${JSON.stringify(fields)}`)
    const logger = { info: record, warn: record, error: record }
    const app = createApp(job, { ...optionsFromEnv({ ...this.env, ...env }), logger })
    this.#context.onTestFinished(() => app.stop({ timeout: '1s' }))
    await app.start()
    return app
  }

  async expectReady(app: App): Promise<void> {
    await this.#context.expect.poll(() => app.health().problems).toEqual([])
  }

  /** Waits until this many tasks report it. */
  async expectProblem(app: App, text: string, tasks = 1): Promise<void> {
    const reports = () =>
      app.health().problems.filter((problem) => problem.startsWith('task ') && problem.includes(text))
    await this.#context.expect.poll(reports, { message: text }).toHaveLength(tasks)
  }

  /** `scripts/millrace`, with no variables but the scene's, these and PATH. */
  launch(args: readonly string[], env: Variables = {}): Command {
    const child = spawn('scripts/millrace', args, { cwd: ROOT, env: { PATH: process.env.PATH, ...this.env, ...env } })
    let output = ''
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk))
    const status = once(child, 'close').then(([code]) => code)
    this.#context.onTestFinished(() => {
      child.kill('SIGKILL')
      this.log.push(`millrace ${args.join(' ')}: ${output.slice(-1000)}`)
    })
    return { output: () => output, status, kill: (signal) => void child.kill(signal) }
  }

  /** What `millrace resolve` prints, then its exit status. */
  async resolve(...args: string[]): Promise<string> {
    const { status, output } = this.launch(['resolve', ...args])
    const code = await status
    return `${output()}exit ${code}`
  }

  /** Waits until `millrace resolve` lists exactly these, each as `task [CODE]`. */
  async expectStops(...stops: string[]): Promise<void> {
    const listed = async () => (await this.resolve()).match(/^\S+ \[\w+\]|^No task is stopped|^millrace: .*/gm)
    await this.#context.expect.poll(listed).toEqual(stops.length > 0 ? stops : ['No task is stopped'])
  }

  /** Waits until `millrace resolve` takes the choice: a stop is logged a moment before MySQL has it. */
  async decide(choice: 'resend' | 'skip', code: string, ...args: string[]): Promise<void> {
    await this.#context.expect.poll(() => this.resolve(choice, '--yes', ...args)).toContain(`[${code}]: will ${choice}`)
  }
}
