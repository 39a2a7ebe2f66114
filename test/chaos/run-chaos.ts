import { cp, mkdtemp } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { startKafka } from '../../scripts/services/kafka.ts'
import { startMysql } from '../../scripts/services/mysql.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { Workspace } from '../../scripts/services/workspace.ts'
import { createStatement } from '../../state/mysql/tables/check-table.ts'
import { Dice } from '../simulation/dice.ts'
import { check } from './checker/check.ts'
import { type CallEvidence, checkCalls } from './checker/check-calls.ts'
import { checkExamples } from './checker/check-examples.ts'
import type { Evidence, Violation } from './checker/evidence.ts'
import type { ExampleEvidence } from './checker/example-evidence.ts'
import { APPS, EXAMPLE_TOPICS, EXAMPLES, TABLES } from './examples.ts'
import { Fleet } from './fleet.ts'
import { gatherEvidence } from './gather-evidence.ts'
import { gatherExamples } from './gather-examples.ts'
import { Instance } from './instance.ts'
import { APP, PARTITIONS, TOPICS } from './job.ts'
import { eventsOf, snapshotsOf } from './order-lives.ts'
import { readTopic } from './read-topic.ts'
import { awaitDrained, awaitProgress, awaitReady } from './recovery.ts'
import { type Remote, startRemote } from './remote.ts'
import { Servers } from './servers.ts'
import { ShuffledTraffic } from './shuffled-traffic.ts'
import { Storms } from './storms.ts'
import { Traffic } from './traffic.ts'

export interface ChaosOptions {
  /** For how long faults are started. */
  readonly minutes: number
  /** Fixes the dice. The servers' timing still differs from run to run, and with it the order of faults. */
  readonly seed: number
  /** Names from `FAULTS`. */
  readonly faults: readonly string[]
  log(line: string): void
}

export interface Outcome {
  readonly struck: Readonly<Record<string, number>>
  /** By app, the cuts, black holes and freezes that began in one of its checkpoints. */
  readonly trapped: Readonly<Record<string, number>>
  readonly evidence: Evidence
  readonly examples: ExampleEvidence
  readonly calls: CallEvidence
  readonly violations: readonly Violation[]
}

/** After each storm the job must recover unaided, before a later kill could hide that it would not have. */
const STORM_MS = 120_000
/** Gives up on a dead broker sooner than by default, and hands it its partitions back once it has returned. */
const BROKER_PROPERTIES = {
  'broker.session.timeout.ms': 5000,
  'broker.heartbeat.interval.ms': 1000,
  'leader.imbalance.check.interval.seconds': 20,
}

/** Leaves no process or file behind, except the instances' logs if the run fails. */
export async function runChaos(options: ChaosOptions): Promise<Outcome> {
  const workspace = new Workspace('chaos')
  const starting = [startKafka({ brokers: 3, properties: BROKER_PROPERTIES }), startMysql()] as const
  const remote = await startRemote()
  let instances: Instance[] = []
  let passed = false
  try {
    const servers = new Servers(...(await Promise.all(starting)))
    const { requests, batches, amendments, deadLetters } = TOPICS
    const inputs = [requests, ...Object.values(EXAMPLE_TOPICS)]
    await createTopics(servers.kafka.brokers, Object.fromEntries(inputs.map((topic) => [topic, PARTITIONS])))
    for (const table of TABLES) await servers.select(createStatement(table))
    // The broker's stamp tells when an output really appeared, whatever an instance's clock says.
    const outputs = { [batches]: PARTITIONS, [amendments]: PARTITIONS, [deadLetters]: PARTITIONS }
    await createTopics(servers.kafka.brokers, outputs, { 'message.timestamp.type': 'LogAppendTime' })
    instances = [1, 2, 3].map((number) => new Instance(`instance-${number}`, workspace, servers))
    // One by one, so that none is still opening its proxies if another fails.
    for (const instance of instances) await instance.deploy(remote.url)
    const outcome = await exercise(servers, new Fleet(instances), remote, options)
    passed = outcome.violations.length === 0
    return outcome
  } finally {
    try {
      if (!passed && instances.length > 0) options.log(`The instances' logs are in ${await keepLogs(workspace)}`)
    } finally {
      await workspace.close()
      remote.close()
      for (const wiretap of instances.flatMap(({ wiretaps }) => [...wiretaps.values()])) wiretap.close()
      await Promise.allSettled(starting.map(async (service) => (await service).stop()))
    }
  }
}

async function exercise(
  servers: Servers,
  fleet: Fleet,
  remote: Remote,
  { minutes, seed, faults, log }: ChaosOptions,
): Promise<Outcome> {
  const trapped = Object.fromEntries(APPS.map((app) => [app, 0]))
  const storms = new Storms(faults, { servers, fleet, trapped, dice: new Dice(seed) }, log)
  const violations = await awaitReady(fleet)
  const traffic = new Traffic(servers, new Dice(-seed))
  const eventTraffic = new ShuffledTraffic(servers, EXAMPLE_TOPICS.events, new Dice(-seed - 0.25), eventsOf)
  const snapshotTraffic = new ShuffledTraffic(servers, EXAMPLE_TOPICS.snapshots, new Dice(-seed - 0.5), snapshotsOf)
  try {
    violations.push(...(await awaitProgress(servers)))
    const until = performance.now() + minutes * 60_000
    while (violations.length === 0 && performance.now() < until) {
      await storms.rage(Math.min(STORM_MS, until - performance.now()))
      const calmAt = performance.now()
      violations.push(...(await Promise.all([awaitReady(fleet), awaitProgress(servers)])).flat())
      if (violations.length === 0) log(`Recovered in ${((performance.now() - calmAt) / 1000).toFixed(1)} s`)
      for (const { message } of violations) log(message)
    }
  } finally {
    await Promise.all([traffic, eventTraffic, snapshotTraffic].map((each) => each.stop()))
  }

  const requests = await traffic.readBack()
  const [events, snapshots] = await Promise.all([eventTraffic.finish(), snapshotTraffic.finish()])
  const [inventory, history, ongoing, calling] = EXAMPLES
  const undone = await Promise.all([
    awaitDrained(servers, APP, TOPICS.requests, requests.length),
    ...[inventory, calling].map(({ name }) => awaitDrained(servers, name, EXAMPLE_TOPICS.events, events.length)),
    ...[history, ongoing].map(({ name }) => awaitDrained(servers, name, EXAMPLE_TOPICS.snapshots, snapshots.length)),
  ])
  violations.push(...undone.flat())
  const evidence = await gatherEvidence(servers, requests)
  const examples = await gatherExamples(servers, { events, snapshots })
  const valuesOf = async (topic: string) =>
    (await readTopic(servers, topic, 'READ_COMMITTED')).map(({ value }) => JSON.parse(value!))
  const [results, audits] = [await valuesOf(EXAMPLE_TOPICS.results), await valuesOf(EXAMPLE_TOPICS.audits)]
  const calls = { events, applied: remote.applied(), results, audits }
  if (!violations.some(({ kind }) => kind === 'restart')) violations.push(...(await awaitReady(fleet)))
  const failures = fleet.instances.flatMap(({ failures }) => failures)
  violations.push(...failures.map((message) => ({ kind: 'restart', message }) as const))
  const all = violations.concat(check(evidence), checkExamples(examples), checkCalls(calls))
  return { struck: storms.struck, trapped, evidence, examples, calls, violations: all }
}

async function keepLogs({ folder }: Workspace): Promise<string> {
  const kept = await mkdtemp(join(tmpdir(), 'millrace-chaos-logs-'))
  await cp(folder, kept, { recursive: true, filter: (path) => path === folder || path.endsWith('.log') })
  return kept
}
