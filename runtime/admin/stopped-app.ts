import { randomUUID } from 'node:crypto'
import { ConfigError, StopError } from '../../core/errors.ts'
import type { Claim, ClaimedTask, StateChanges } from '../../state/backend.ts'
import { type TaskId, taskName } from '../../state/task-id.ts'
import { formatMarker, judge } from '../instance/marker.ts'
import { unfinishedWork } from '../instance/resumption.ts'
import { readIdentity } from '../setup/identity.ts'
import { type Progress, parseProgress, pastProgress, withCounts } from '../task/progress.ts'
import { Results } from '../task/results.ts'
import { kafkaOf, type Servers } from './admin-host.ts'
import type { InputPartition } from './input-partitions.ts'

const NO_MEMBER = { generation: -1, memberId: '' }
const COMMIT_BYTES = 8 * 1024 * 1024

/** A task that no instance has, with what its next checkpoint is to store. */
export class HeldTask {
  claim: Claim
  progress: Progress
  /** As of its last checkpoint. */
  stored: Progress
  state!: StateChanges
  results!: Results

  constructor({ stage, partition, checkpoint, progress }: ClaimedTask, token: string) {
    this.claim = { stage, partition, checkpoint, token }
    this.progress = this.stored = parseProgress(progress)
    this.reset()
  }

  reset(): void {
    this.state = { rows: new Map(), deadlines: new Map(), ledgers: new Map() }
    this.results = new Results({ plan: { deadLetters: undefined } }, this.claim.partition)
  }
}

export interface ClaimOptions {
  /** Tasks that have neither a row nor an input yet. */
  readonly more?: readonly TaskId[]
  /** Goes on from what MySQL holds, even where Kafka is ahead of it. */
  readonly resend?: boolean
  /** Whether work that was cut off is the caller's own to finish. */
  finishes?(task: HeldTask): boolean
}

export async function checkStopped(servers: Servers): Promise<void> {
  const { length } = await kafkaOf(servers).groupMembers(servers.app)
  if (length === 0) return
  throw new ConfigError(
    'APP_RUNNING',
    `App "${servers.app}" has ${length} running instances. Stop them all; one that crashed counts until its session runs out.`,
  )
}

/** Holds every task as an instance would, so one that starts or wakes meanwhile cannot undo a change or see half of it. */
export class StoppedApp {
  readonly rows: readonly ClaimedTask[]
  readonly tasks: readonly HeldTask[]
  readonly #servers: Servers
  #bytes = 0

  private constructor(servers: Servers, rows: readonly ClaimedTask[], token: string) {
    this.#servers = servers
    this.rows = rows
    this.tasks = rows.map((row) => new HeldTask(row, token))
  }

  /** It first publishes what a crash left unpublished. */
  static async claim(
    servers: Servers,
    inputs: readonly InputPartition[],
    options: ClaimOptions = {},
  ): Promise<StoppedApp> {
    const { app, backend } = servers
    const transport = kafkaOf(servers)
    await checkStopped(servers)
    const named = [...inputs, ...(options.more ?? []), ...(await backend.readTasks())]
    const ids = [
      ...new Map(named.map(({ stage, partition }) => [taskName({ stage, partition }), { stage, partition }])).values(),
    ]
    const token = randomUUID()
    const transactionalId = `${app}.${token}`
    const held = new StoppedApp(servers, await backend.claim(ids, { token, transactionalId }), token)
    for (const id of new Set(held.rows.flatMap((row) => row.transactionalId ?? [])))
      await transport.publisher(id).init()
    for (const task of held.tasks) {
      const unfinished = unfinishedWork(task.progress)
      if (unfinished && !options.finishes?.(task)) throw unfinished
    }
    await held.#settle(inputs, transactionalId, options.resend)
    return held
  }

  /** Counts this much as added since the last checkpoint, and tells whether it is time for one. */
  grown(bytes: number): boolean {
    this.#bytes += bytes
    return this.#bytes >= COMMIT_BYTES
  }

  /** One checkpoint of these tasks, all or nothing. */
  async commit(tasks: readonly HeldTask[] = this.tasks): Promise<void> {
    const { backend, clock } = this.#servers
    const now = Math.floor(clock.now())
    const checkpoints = tasks.map((task) => {
      const {
        claim,
        state,
        results: { tally, deadLetters, commands },
      } = task
      const history = pastProgress(task.stored, now)
      task.progress = {
        ...withCounts(task.progress, tally.counts),
        rewound: true,
        at: now,
        minute: history?.time ?? task.progress.minute,
      }
      return {
        claim,
        progress: JSON.stringify(task.progress),
        history,
        state,
        outbox: [],
        deadLetters,
        resolutions: [],
        commands,
      }
    })
    await backend.commit(checkpoints)
    this.#bytes = 0
    for (const task of tasks) {
      task.claim = { ...task.claim, checkpoint: task.claim.checkpoint + 1 }
      task.stored = task.progress
      task.reset()
    }
  }

  /** With a command's words, no task runs until that command has been finished. With none, it has. */
  mark(unfinished: string | undefined): Promise<void> {
    for (const task of this.tasks)
      task.progress = { ...task.progress, unfinished, ...(!unfinished && { handedOver: undefined }) }
    return this.commit()
  }

  release(): Promise<void> {
    return this.#servers.backend.release(this.tasks.map(({ claim }) => claim))
  }

  async #settle(inputs: readonly InputPartition[], transactionalId: string, resend = false): Promise<void> {
    const { app, backend } = this.#servers
    const transport = kafkaOf(this.#servers)
    const offsets = await transport.groupOffsets(app, inputs)
    const { storeId } = await readIdentity(backend, app)
    for (const [at, row] of this.rows.entries()) {
      const isOwn = (input: InputPartition): boolean => taskName(input) === taskName(row)
      if (!inputs.some(isOwn)) continue
      const verdict = judge(
        storeId,
        row,
        offsets.filter((_, each) => isOwn(inputs[each])),
      )
      if (verdict instanceof StopError && !resend) {
        throw new ConfigError(
          'TASK_UNSETTLED',
          `Task ${taskName(row)} needs a decision (${verdict.code}). Start the app, run "millrace resolve", and stop it ` +
            'again. If its partitions keep it from starting, "millrace repartition --resend" goes on from what MySQL holds.',
        )
      }
      if (!(verdict instanceof StopError) && (verdict !== 'unpublished' || row.outbox.length === 0)) continue
      const { claim, progress } = this.tasks[at]
      const metadata = formatMarker(storeId, claim)
      const publisher = transport.publisher(transactionalId)
      await publisher.init()
      if (row.outbox.length > 0) await publisher.send(row.outbox)
      const markers = inputs
        .filter(isOwn)
        .map(({ topic, partition }) => ({ topic, partition, offset: progress.inputs[topic]?.offset ?? 0, metadata }))
      await publisher.sendOffsets(app, NO_MEMBER, markers)
      await publisher.commit()
    }
  }
}
