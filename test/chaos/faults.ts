import { setTimeout as sleep } from 'node:timers/promises'
import type { KafkaNode } from '../../scripts/services/kafka.ts'
import type { Dice } from '../simulation/dice.ts'
import type { Moment } from './dialects.ts'
import { APPS, EXAMPLE_TOPICS, TABLES } from './examples.ts'
import type { Fleet } from './fleet.ts'
import type { Instance } from './instance.ts'
import { PARTITIONS, TOPICS } from './job.ts'
import type { Servers } from './servers.ts'
import { taskRows } from './task-rows.ts'
import { waitFor } from './wait-for.ts'
import type { Held } from './wiretap.ts'

export interface Scene {
  readonly servers: Servers
  readonly fleet: Fleet
  readonly dice: Dice
  /** How often a connection of each app has been held. */
  readonly trapped: Record<string, number>
  /** Notes the victim in the run's log. */
  aim(victim: string): void
}

export interface Fault {
  readonly target: 'instance' | 'server'
  /** Resolves once the cause is removed again, with whether the fault really struck. */
  inject(scene: Scene): Promise<boolean>
}

/** The default session timeout, which is also how long MySQL keeps a silent session and Kafka an open transaction. */
const TIMEOUT_MS = 10_000
const TRAP_TIMEOUT_MS = 20_000
const HOUR_MS = 3_600_000

function pastTimeout(dice: Dice): number {
  return TIMEOUT_MS + 2000 + dice.below(4000)
}

function onInstance(inject: (instance: Instance, scene: Scene) => Promise<boolean>): Fault {
  return {
    target: 'instance',
    inject(scene) {
      const { instances } = scene.fleet
      const first = scene.dice.below(instances.length)
      return scene.fleet.borrow([...instances.slice(first), ...instances.slice(0, first)], (instance) => {
        scene.aim(instance.name)
        return inject(instance, scene)
      })
    },
  }
}

/** Holds a connection of the app that has had the fewest held. Kills and freezes strike all the apps at once. */
async function trap(instance: Instance, moment: Moment, { dice, trapped, aim }: Scene): Promise<Held | undefined> {
  const fewest = Math.min(...Object.values(trapped))
  const app = dice.pick(APPS.filter((each) => trapped[each] === fewest))
  aim(`${app} on ${instance.name}`)
  const held = await instance.wiretaps.get(app)!.holdAt(moment, TRAP_TIMEOUT_MS)
  if (held) trapped[app]++
  return held
}

/** A probe that goes unanswered proves the freeze, and `meanwhile` what else must be true of it. */
async function freeze(instance: Instance, ms: number, meanwhile = async () => true): Promise<boolean> {
  instance.signal('SIGSTOP')
  const [proven, answer] = await Promise.all([meanwhile(), instance.failing(), sleep(ms)])
  instance.signal('SIGCONT')
  return proven && answer === undefined
}

async function holdsRowLocks(servers: Servers): Promise<boolean> {
  await sleep(3000)
  const lingering = await servers.select(`SELECT 1 FROM information_schema.innodb_trx
    WHERE trx_rows_modified > 0 AND trx_query IS NULL AND trx_started <= NOW() - INTERVAL 2 SECOND`)
  return lingering.length > 0
}

async function replace(instance: Instance, signal: 'SIGKILL' | 'SIGTERM', downMs: number): Promise<boolean> {
  const ended = await instance.end(signal)
  await sleep(downMs)
  await instance.start()
  return ended
}

function cut(moment: Moment): Fault {
  return onInstance(async (instance, scene) => {
    const held = await trap(instance, moment, scene)
    held?.cut()
    return held !== undefined
  })
}

/** What was swallowed arrives in the end, as TCP would deliver it, whether or not its sender has given up by then. */
function blackHole(moment: Moment, longestMs: number): Fault {
  return onInstance(async (instance, scene) => {
    const held = await trap(instance, moment, scene)
    if (!held) return false
    await sleep(TIMEOUT_MS + scene.dice.below(longestMs - TIMEOUT_MS))
    held.resume()
    return true
  })
}

function loseBroker(find: (scene: Scene) => Promise<KafkaNode>): Fault {
  return {
    target: 'server',
    async inject(scene) {
      const broker = await find(scene).catch(() => undefined)
      if (!broker) return false
      scene.aim(`broker ${broker.id}`)
      await scene.servers.crash([broker], scene.dice.below(8000))
      return true
    },
  }
}

function outage(victims: (servers: Servers) => Parameters<Servers['crash']>[0]): Fault {
  return {
    target: 'server',
    async inject({ servers, dice }) {
      await servers.crash(victims(servers), dice.below(12_000))
      return true
    },
  }
}

/** It has struck if an app was seen waiting for the lock. */
function lockTable({ servers, dice, aim }: Scene): Promise<boolean> {
  const { fullName } = dice.pick(TABLES)
  const ms = 3000 + dice.below(12_000)
  aim(fullName)
  return servers.inSession(async (session) => {
    await session.query(`LOCK TABLES ${fullName} WRITE`)
    const waiters = `SELECT 1 FROM information_schema.processlist WHERE state = 'Waiting for table metadata lock'`
    const [met] = await Promise.all([waitFor(ms, async () => (await servers.select(waiters)).length > 0), sleep(ms)])
    return met
  })
}

export const FAULTS: Readonly<Record<string, Fault>> = {
  kill: onInstance((instance, { dice }) => replace(instance, 'SIGKILL', dice.below(5000))),
  freeze: onInstance((instance, { dice }) => freeze(instance, pastTimeout(dice))),
  'freeze-in-transaction': onInstance(async (instance, scene) => {
    const { dice, servers } = scene
    const held = await trap(instance, 'rows-locked', scene)
    if (!held) return false
    const frozen = freeze(instance, pastTimeout(dice), () => holdsRowLocks(servers).catch(() => false))
    held.resume()
    return frozen
  }),
  'rolling-restart': {
    target: 'instance',
    async inject({ fleet }) {
      for (const each of fleet.instances) {
        if (!(await fleet.borrow([each], (instance) => replace(instance, 'SIGTERM', 0)))) return false
      }
      return true
    },
  },
  'skewed-clock': onInstance((instance, { dice }) => instance.skew(dice.pick([-24, -1, 0.01, 1, 24]) * HOUR_MS)),
  'cut-before-commit': cut('before-commit'),
  'cut-after-commit': cut('after-commit'),
  'cut-before-end-txn': cut('before-end-txn'),
  'cut-after-end-txn': cut('after-end-txn'),
  // An instance waits 20 s for MySQL's answer and 10 s for Kafka's.
  'black-hole-before-commit': blackHole('before-commit', 24_000),
  'black-hole-after-commit': blackHole('after-commit', 24_000),
  'black-hole-before-end-txn': blackHole('before-end-txn', 14_000),
  'black-hole-after-end-txn': blackHole('after-end-txn', 14_000),
  'lose-leader': loseBroker(async ({ servers, dice }) => {
    const topic = dice.pick([...Object.values(TOPICS), ...Object.values(EXAMPLE_TOPICS)])
    const { leader } = await servers.leaderOf(topic, dice.below(PARTITIONS))
    return leader
  }),
  'lose-group-coordinator': loseBroker(({ servers, dice }) => servers.coordinatorOf('group', dice.pick(APPS))),
  'lose-transaction-coordinator': loseBroker(async ({ servers, dice }) => {
    const owners = (await taskRows(servers, dice.pick(APPS))).flatMap(({ transactionalId }) => transactionalId ?? [])
    if (owners.length === 0) throw new Error('No task has an owner.')
    return servers.coordinatorOf('transaction', dice.pick(owners))
  }),
  'kafka-down': outage(({ kafka }) => kafka.nodes),
  'mysql-down': outage(({ mysql }) => [mysql]),
  'lock-table': { target: 'server', inject: lockTable },
}
