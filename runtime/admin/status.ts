import { within } from '../../core/clock.ts'
import { messageOf } from '../../core/errors.ts'
import type { TaskRow } from '../../state/backend.ts'
import { UNRESOLVED } from '../../state/dead-letter.ts'
import { type TaskId, taskName } from '../../state/task-id.ts'
import type { BreakerState } from '../calls/breaker.ts'
import { type Report, readReports, type TaskCondition } from '../instance/report.ts'
import { stoppedTasks } from '../instance/stops.ts'
import { pauseOf, readControls } from '../setup/controls.ts'
import { parseProgress } from '../task/progress.ts'
import { totalsOf } from '../task/tally.ts'
import { type AdminHost, kafkaOf } from './admin-host.ts'
import { type InputPartition, inputPartitions, storedOffsets } from './input-partitions.ts'
import { upTo } from './locate.ts'
import { sumOf } from './reconciliation.ts'

const KAFKA_PATIENCE_MS = 3000

export interface TaskStatus extends TaskId, Omit<TaskCondition, 'state'> {
  readonly state: TaskCondition['state'] | 'unowned'
  /** A host and a process id. */
  readonly owner?: string
  /** Offsets of its inputs that no checkpoint has passed. Undefined if Kafka does not answer. */
  readonly lag?: number
  readonly checkpoint: number
  readonly checkpointAt?: number
}

export interface BreakerStatus {
  readonly dependency: string
  readonly instance: string
  readonly state: BreakerState
  /** By an operator. */
  readonly held: boolean
}

export interface AppStatus {
  readonly app: string
  /** On MySQL's clock. */
  readonly at: number
  /** What needs an operator, in sentences. */
  readonly problems: readonly string[]
  readonly instances: readonly string[]
  readonly tasks: readonly TaskStatus[]
  readonly breakers: readonly BreakerStatus[]
  /** By step: the records in open batches, pending calls and the like. */
  readonly waiting: Readonly<Record<string, number>>
  readonly deadLetters: number
  readonly parked: number
}

interface KafkaView {
  readonly members?: readonly string[]
  readonly inputs: readonly (InputPartition & { readonly first: number; readonly end: number })[]
  readonly problem?: string
}

/** An outage is when an operator most needs the rest, so it is waited for only briefly. */
async function askKafka(host: AdminHost): Promise<KafkaView> {
  const asking = (async (): Promise<KafkaView> => {
    const transport = kafkaOf(host)
    const [members, inputs] = await Promise.all([
      transport.groupMembers(host.app),
      inputPartitions(transport, host.outline),
    ])
    const [firsts, ends] = await Promise.all([
      transport.listOffsets(inputs, 'earliest'),
      transport.listOffsets(inputs, 'latest'),
    ])
    return { members, inputs: inputs.map((input, at) => ({ ...input, first: firsts[at], end: ends[at] })) }
  })().catch((error): KafkaView => ({ inputs: [], problem: messageOf(error) }))
  if (await within(host.clock, KAFKA_PATIENCE_MS, asking)) return asking
  return { inputs: [], problem: `Kafka did not answer within ${KAFKA_PATIENCE_MS / 1000} s.` }
}

function allTasks({ outline }: AdminHost, known: readonly TaskId[]): TaskId[] {
  return outline.flatMap(({ name: stage, partitions }) => {
    const widths = known.filter((task) => task.stage === stage).map(({ partition }) => partition + 1)
    return upTo(partitions ?? Math.max(0, ...widths)).map((partition) => ({ stage, partition }))
  })
}

function problemsOf(
  tasks: readonly TaskStatus[],
  reports: readonly Report[],
  breakers: readonly BreakerStatus[],
): string[] {
  const stuck = tasks.filter(({ state }) => state === 'stopped' || state === 'unowned')
  const groups = Map.groupBy(stuck, ({ state, code }) => (state === 'unowned' ? 'no owner' : `stopped with ${code}`))
  const failing = new Set(breakers.filter(({ state }) => state !== 'closed').map(({ dependency }) => dependency))
  return [
    ...[...groups].map(([why, { length }]) => `${length} of ${tasks.length} tasks have ${why}.`),
    ...reports.flatMap(({ name, problems }) => problems.map((problem) => `${name}, ${problem}`)),
    ...[...failing].map((dependency) => `The breaker of "${dependency}" is not closed.`),
  ]
}

export async function readStatus(host: AdminHost): Promise<AppStatus> {
  const { app, backend, clock } = host
  await host.awaitReports?.()
  const [kafka, stored, controls, stops, letters] = await Promise.all([
    askKafka(host),
    readReports(backend),
    readControls(backend),
    stoppedTasks(backend),
    backend.deadLetters.count({ states: [...UNRESOLVED, 'parked'] }),
  ])
  const rows = await backend.readTasks()
  const reports = stored.filter(({ memberId }) => kafka.members?.includes(memberId) ?? true)
  const rowOf = new Map<string, TaskRow>(rows.map((row) => [taskName(row), row]))
  const offsets = await storedOffsets(host, rows, kafka.inputs)
  const unread = kafka.inputs.map((input, at) => ({
    ...input,
    lag: Math.max(0, input.end - Math.max(input.first, offsets[at] ?? 0)),
  }))
  const inputsOf = Map.groupBy(unread, taskName)
  const tasks = allTasks(host, [...rows, ...kafka.inputs]).map((id): TaskStatus => {
    const name = taskName(id)
    const { checkpoint = 0, progress } = rowOf.get(name) ?? {}
    const { at: checkpointAt } = parseProgress(progress)
    const lags = inputsOf.get(name)?.map(({ lag }) => lag)
    const owner = reports.find((report) => Object.hasOwn(report.tasks, name))
    const stop = stops.find(({ task }) => task === name)
    const pause = pauseOf(controls, id)
    const reason = stop?.message ?? (pause && `It is paused too. ${pause.reason}`.trim())
    const condition = owner?.tasks[name] ?? { state: 'unowned', code: stop?.code, reason }
    return { ...id, ...condition, owner: owner?.name, lag: lags && sumOf(lags), checkpoint, checkpointAt }
  })
  const breakers = reports.flatMap(({ name: instance, breakers: own }) =>
    own.map(([dependency, state]) => {
      const held = controls.breakers.some((order) => order.dependency === dependency && order.open)
      return { dependency, instance, state, held }
    }),
  )
  const { parked = 0, ...unresolved } = letters
  return {
    app,
    at: Math.floor(clock.now()),
    problems: [
      ...(kafka.problem ? [`${kafka.problem} Lag is unknown, and owners are as last reported.`] : []),
      ...problemsOf(tasks, reports, breakers),
      ...(parked > 0 && unresolved.open
        ? [`${parked} records are parked, and wait for dead letters to be redriven or discarded.`]
        : []),
    ],
    instances: reports.map(({ name }) => name),
    tasks,
    breakers,
    waiting: totalsOf(
      rows.flatMap(({ progress }) => Object.entries(parseProgress(progress).counts)),
      'waiting',
    ),
    deadLetters: sumOf(Object.values(unresolved)),
    parked,
  }
}
