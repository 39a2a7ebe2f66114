import { z } from 'zod'
import { MillraceError } from '../../core/errors.ts'
import type { Finding } from '../../core/finding.ts'
import { silentLogger } from '../../core/logger.ts'
import { checkOptions } from '../../core/options.ts'
import type { Backend } from '../../state/backend.ts'
import { isTopology, type Topology } from '../../topology/topology.ts'
import { type AppOptions, appOptions } from '../app-options.ts'
import type { Operation } from '../kafka/inspect-kafka.ts'
import type { KafkaTransport } from '../kafka/kafka-transport.ts'
import { appName, catalogOf, internalTopic, makePlan, type PlanHost } from '../setup/make-plan.ts'
import { differences, MANIFESTS, type Manifest, manifestOf } from '../setup/manifest.ts'
import { readSetting, type Settings } from '../setup/settings.ts'
import type { TopicInfo, Transport } from '../transport.ts'

const checkShape = appOptions.extend({ topology: z.custom(isTopology, 'must come from topology()') })

/** Reads the real settings, if there are any, and keeps what is written to itself. */
function rehearsedBackend(real: Backend | undefined): PlanHost['backend'] {
  const written = new Map<string, string>()
  const read = async (name: string): Promise<string | undefined> => written.get(name) ?? real?.readSetting(name)
  return {
    readSetting: read,
    async swapSetting(name, expected, value) {
      if ((await read(name)) === expected) written.set(name, value)
      return read(name)
    },
    register: async () => {},
    readTasks: async () => (await real?.readTasks()) ?? [],
  }
}

/** Kafka only says whether it would create an internal topic. From then on the topic seems to be there, and empty. */
function rehearsedTransport(real: KafkaTransport): Transport {
  const created = new Map<string, TopicInfo>()
  return {
    ...real,
    async createInternalTopic(name, shape) {
      await real.rehearseCreation(name, shape)
      const unlimited = { maxFutureMs: Infinity, maxPastMs: Infinity, retentionMs: Infinity }
      created.set(name, { id: '', ...shape, compacted: false, keepsCompression: true, ...unlimited })
    },
    describeTopics: async (names) =>
      new Map([...(await real.describeTopics(names)), ...[...created].filter(([name]) => names.includes(name))]),
    listOffsets: async (partitions, at) =>
      created.has(partitions[0]?.topic) ? partitions.map(() => 0) : real.listOffsets(partitions, at),
  }
}

function needsOf({ stages, deadLetterTopic }: Topology, app: string): Map<string, Operation[]> {
  const needs = new Map<string, Operation[]>()
  const add = (topic: string, ...operations: Operation[]): unknown =>
    needs.set(topic, [...new Set([...(needs.get(topic) ?? []), ...operations])])
  for (const { sources, sinks } of stages) {
    for (const { name, internal } of sources)
      internal ? add(internalTopic(app, name), 'Read', 'Write', 'Delete') : add(name, 'Read')
    for (const { topic, internal } of sinks) if (!internal) add(topic.name, 'Write')
  }
  if (deadLetterTopic) add(deadLetterTopic, 'Write')
  return needs
}

async function changesOf(settings: Settings, topology: Topology): Promise<string> {
  const current = (await readSetting<Manifest[]>(settings, MANIFESTS))?.at(-1)
  if (!current) return 'This is its first start.'
  const { harms, added } = differences(current, manifestOf(topology))
  if (harms.length + added.length === 0)
    return 'It has the same topics, stores and steps with state as the last one started.'
  return ['It differs from the last one started:', ...harms, ...added].join('\n')
}

/** Rehearses a start with these options, and checks rights and durability. It changes nothing, and the app may be running. */
export async function checkDeploy(topology: Topology, options: AppOptions): Promise<Finding[]> {
  const { mysql, kafka, namespace, start, acceptChange } = checkOptions('checkDeploy()', checkShape, {
    ...options,
    topology,
  })
  const [{ inspectMysql, migrate }, { createMysqlBackend }, { createKafkaTransport }] = await Promise.all([
    import('../../state/mysql/inspect-mysql.ts'),
    import('../../state/mysql/mysql-backend.ts'),
    import('../kafka/kafka-transport.ts'),
  ])
  const app = appName(topology, namespace)
  const real = createMysqlBackend(app, mysql, silentLogger)
  const transport = createKafkaTransport(kafka, silentLogger)
  const findings: Finding[] = []
  /** A string says that all is well. Returns whether it ran to its end. */
  const check = async (subject: string, work: () => Promise<Finding[] | string>): Promise<boolean> => {
    try {
      const found = await work()
      findings.push(...(typeof found === 'string' ? [{ subject, level: 'ok', message: found } as const] : found))
      return true
    } catch (error) {
      if (!(error instanceof MillraceError)) throw error
      findings.push({ subject, level: 'fail', message: `${error.message} [${error.code}]` })
      return false
    }
  }
  try {
    let backend = rehearsedBackend(undefined)
    const hasMysql =
      (await check('MySQL', () => inspectMysql(mysql, catalogOf(topology).tables))) &&
      (await check('MySQL schema', async () => {
        const { stored, needed } = await migrate(mysql, true)
        if (stored > 0) backend = rehearsedBackend(real)
        if (stored === needed) return `It is at version ${needed}.`
        if (mysql.migrate !== 'verify') return `The first instance takes it from version ${stored} to ${needed}.`
        return [
          {
            subject: 'MySQL schema',
            level: 'fail',
            message: `It is at version ${stored}, not ${needed}. Run "millrace migrate".`,
          },
        ]
      }))
    const hasKafka = await check('Kafka', () => transport.inspect(app, needsOf(topology, app)))
    if (hasKafka)
      await check('Kafka transactions', () =>
        transport
          .publisher(`${app}.check`)
          .init()
          .then(() => 'The user may begin them.'),
      )
    if (hasMysql) await check('topology', () => changesOf(backend, topology))
    if (hasMysql && hasKafka) {
      const host = { backend, transport: rehearsedTransport(transport), logger: silentLogger, start, acceptChange }
      await check('start', () =>
        makePlan(host, topology, app).then(() => 'Its topics, partitions and stored state fit.'),
      )
    }
    return findings
  } finally {
    await Promise.all([real.close(), transport.close()])
  }
}
