import { cp, mkdtemp } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { startKafka } from '../../scripts/services/kafka.ts'
import { startMysql } from '../../scripts/services/mysql.ts'
import { createTopics } from '../../scripts/services/topics.ts'
import { Workspace } from '../../scripts/services/workspace.ts'
import { Dice } from '../simulation/dice.ts'
import { check } from './checker/check.ts'
import type { Evidence, Violation } from './checker/evidence.ts'
import { Fleet } from './fleet.ts'
import { gatherEvidence } from './gather-evidence.ts'
import { Instance } from './instance.ts'
import { PARTITIONS, TOPICS } from './job.ts'
import { awaitDrained, awaitProgress, awaitReady } from './recovery.ts'
import { Servers } from './servers.ts'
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
  readonly evidence: Evidence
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
  let instances: Instance[] = []
  let passed = false
  try {
    const servers = new Servers(...(await Promise.all(starting)))
    const { requests, batches, amendments, deadLetters } = TOPICS
    await createTopics(servers.kafka.brokers, { [requests]: PARTITIONS })
    // The broker's stamp tells when an output really appeared, whatever an instance's clock says.
    const outputs = { [batches]: PARTITIONS, [amendments]: PARTITIONS, [deadLetters]: PARTITIONS }
    await createTopics(servers.kafka.brokers, outputs, { 'message.timestamp.type': 'LogAppendTime' })
    instances = [1, 2, 3].map((number) => new Instance(`instance-${number}`, workspace, servers))
    // One by one, so that none is still opening its proxies if another fails.
    for (const instance of instances) await instance.deploy()
    const outcome = await exercise(servers, new Fleet(instances), options)
    passed = outcome.violations.length === 0
    return outcome
  } finally {
    try {
      if (!passed && instances.length > 0) options.log(`The instances' logs are in ${await keepLogs(workspace)}`)
    } finally {
      await workspace.close()
      for (const { wiretap } of instances) wiretap.close()
      await Promise.allSettled(starting.map(async (service) => (await service).stop()))
    }
  }
}

async function exercise(
  servers: Servers,
  fleet: Fleet,
  { minutes, seed, faults, log }: ChaosOptions,
): Promise<Outcome> {
  const storms = new Storms(faults, { servers, fleet, dice: new Dice(seed) }, log)
  const violations = await awaitReady(fleet)
  const traffic = new Traffic(servers, new Dice(-seed))
  try {
    violations.push(...(await awaitProgress(servers)))
    const until = performance.now() + minutes * 60_000
    while (violations.length === 0 && performance.now() < until) {
      await storms.rage(Math.min(STORM_MS, until - performance.now()))
      const calmAt = performance.now()
      violations.push(...(await Promise.all([awaitReady(fleet), awaitProgress(servers)])).flat())
      if (violations.length === 0) log(`Recovered in ${((performance.now() - calmAt) / 1000).toFixed(1)} s`)
    }
  } finally {
    await traffic.stop()
  }

  const requests = await traffic.readBack()
  violations.push(...(await awaitDrained(servers, requests.length)))
  const evidence = await gatherEvidence(servers, requests)
  if (!violations.some(({ kind }) => kind === 'restart')) violations.push(...(await awaitReady(fleet)))
  const failures = fleet.instances.flatMap(({ failures }) => failures)
  violations.push(...failures.map((message) => ({ kind: 'restart', message }) as const))
  return { struck: storms.struck, evidence, violations: violations.concat(check(evidence)) }
}

async function keepLogs({ folder }: Workspace): Promise<string> {
  const kept = await mkdtemp(join(tmpdir(), 'millrace-chaos-logs-'))
  await cp(folder, kept, { recursive: true, filter: (path) => path === folder || path.endsWith('.log') })
  return kept
}
