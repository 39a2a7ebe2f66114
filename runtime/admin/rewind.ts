import { randomUUID } from 'node:crypto'
import { ConfigError, StopError } from '../../core/errors.ts'
import type { Claim, ClaimedTask, TaskCheckpoint } from '../../state/backend.ts'
import { taskName } from '../../state/task-id.ts'
import { judge } from '../instance/marker.ts'
import { readIdentity } from '../setup/identity.ts'
import { readOutline } from '../setup/outline.ts'
import { movedTo, type Progress, parseProgress, withCounts } from '../task/progress.ts'
import { LETTERS_STORED } from '../task/tally.ts'
import { kafkaOf, type Servers } from './admin-host.ts'
import { type InputPartition, inputPartitions } from './input-partitions.ts'
import { checkRewind, type Move, planMoves, type Rewind, type RewindOptions } from './rewind-plan.ts'
import { rewindStatement } from './rewind-statement.ts'

/** It takes the tasks as an instance would, so one that starts or wakes meanwhile cannot undo it or see half of it. */
export async function rewind(servers: Servers, given: RewindOptions): Promise<Rewind> {
  const { app, backend } = servers
  const options = checkRewind(given)
  const outline = await readOutline(backend, app)
  const inputs = await inputPartitions(kafkaOf(servers), outline)
  let rows = await backend.readTasks()
  let moves = await planMoves(servers, inputs, rows, options)
  const token = randomUUID()
  if (!options.dryRun) {
    rows = await claimStopped(servers, inputs, token)
    moves = await planMoves(servers, inputs, rows, options)
  }
  const statement = await rewindStatement(servers, outline, rows, moves, options)
  const done = { moves: moves.map(({ topic, partition, from, to }) => ({ topic, partition, from, to })), statement }
  if (options.dryRun) return done

  const clears = options.state === 'clear'
  const byTask = Map.groupBy([...moves, ...(clears ? await skipInternal(servers, inputs) : [])], taskName)
  const progresses = rows.map((row) => {
    const stored = parseProgress(row.progress)
    const positions = (byTask.get(taskName(row)) ?? []).map(({ topic, topicId, to }) => [
      topic,
      { topicId, offset: to },
    ])
    return movedTo(clears ? cleared(stored) : stored, Object.fromEntries(positions))
  })
  let claims: Claim[] = rows.map(({ stage, partition, checkpoint }) => ({ stage, partition, checkpoint, token }))
  const store = async (change: Partial<Progress>): Promise<void> => {
    await backend.commit(
      claims.map((claim, at) => bareCheckpoint(claim, { ...progresses[at], rewound: true, ...change })),
    )
    claims = claims.map((claim) => ({ ...claim, checkpoint: claim.checkpoint + 1 }))
  }
  if (clears) {
    await store({ clearing: true })
    await backend.clearState()
  }
  await store({})
  await backend.release(claims)
  return done
}

/** Every task that has a row or an input. Outboxes are left as they are if this throws. */
async function claimStopped(
  servers: Servers,
  inputs: readonly InputPartition[],
  token: string,
): Promise<ClaimedTask[]> {
  const { app, backend } = servers
  const transport = kafkaOf(servers)
  const members = await transport.groupSize(app)
  if (members > 0) {
    throw new ConfigError(
      'APP_RUNNING',
      `App "${app}" has ${members} running instances. Stop them all; one that crashed counts until its session runs out.`,
    )
  }
  const named = [...inputs, ...(await backend.readTasks())].map(({ stage, partition }) => ({ stage, partition }))
  const tasks = [...new Map(named.map((task) => [taskName(task), task])).values()]
  const rows = await backend.claim(tasks, { token, transactionalId: `${app}.${token}` })
  for (const id of new Set(rows.flatMap((row) => row.transactionalId ?? []))) await transport.publisher(id).init()
  const offsets = await transport.groupOffsets(app, inputs)
  const { storeId } = await readIdentity(backend, app)
  for (const row of rows) {
    const own = offsets.filter((_, at) => taskName(inputs[at]) === taskName(row))
    const verdict = own.length === 0 ? 'unknown' : judge(storeId, row, own)
    if (verdict instanceof StopError || (verdict === 'unpublished' && row.outbox.length > 0)) {
      const what =
        verdict instanceof StopError ? `needs a decision (${verdict.code})` : 'has outputs that are not yet published'
      throw new ConfigError(
        'TASK_UNSETTLED',
        `Task ${taskName(row)} ${what}. Start the app, let it settle, and stop it again.`,
      )
    }
  }
  return rows
}

async function skipInternal(servers: Servers, inputs: readonly InputPartition[]): Promise<Omit<Move, 'from'>[]> {
  const internal = inputs.filter((input) => input.internal)
  const ends = await kafkaOf(servers).listOffsets(internal, 'latest')
  return internal.map((input, at) => ({ ...input, to: ends[at] }))
}

/** Dead letters stay in MySQL, so their count does. */
function cleared({ counts }: Progress): Progress {
  return withCounts(parseProgress(undefined), [[LETTERS_STORED, counts[LETTERS_STORED] ?? 0]])
}

function bareCheckpoint(claim: Claim, progress: Progress): TaskCheckpoint {
  const state = { rows: new Map(), deadlines: new Map(), ledgers: new Map() }
  return {
    claim,
    progress: JSON.stringify(progress),
    state,
    outbox: [],
    deadLetters: [],
    resolutions: [],
    commands: [],
  }
}
