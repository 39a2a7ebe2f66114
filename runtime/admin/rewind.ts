import type { TaskRow } from '../../state/backend.ts'
import { taskName } from '../../state/task-id.ts'
import { readOutline } from '../setup/outline.ts'
import { movedTo, type Progress, parseProgress, withCounts } from '../task/progress.ts'
import { LETTERS_STORED } from '../task/tally.ts'
import { kafkaOf, type Servers } from './admin-host.ts'
import { approve } from './change.ts'
import { type InputPartition, inputPartitions } from './input-partitions.ts'
import { checkRewind, type Move, planMoves, type Rewind, type RewindOptions } from './rewind-plan.ts'
import { rewindStatement } from './rewind-statement.ts'
import { StoppedApp } from './stopped-app.ts'

export async function rewind(servers: Servers, given: RewindOptions): Promise<Rewind> {
  const { app, backend } = servers
  const options = checkRewind(given)
  const outline = await readOutline(backend, app)
  const inputs = await inputPartitions(kafkaOf(servers), outline)
  let rows: readonly TaskRow[] = await backend.readTasks()
  let moves = await planMoves(servers, inputs, rows, options)
  const clears = options.state === 'clear'
  const held = options.dryRun
    ? undefined
    : await StoppedApp.claim(servers, inputs, { finishes: ({ progress }) => clears && progress.clearing === true })
  if (held) {
    rows = held.rows
    moves = await planMoves(servers, inputs, rows, options)
  }
  const statement = await rewindStatement(servers, outline, rows, moves, options)
  const done = { moves: moves.map(({ topic, partition, from, to }) => ({ topic, partition, from, to })), statement }
  if (!held) return done
  await approve(servers, 'rewind', statement, given)

  const byTask = Map.groupBy([...moves, ...(clears ? await skipInternal(servers, inputs) : [])], taskName)
  const progresses = held.tasks.map(({ claim, stored }) => {
    const positions = (byTask.get(taskName(claim)) ?? []).map(({ topic, topicId, to }) => [
      topic,
      { topicId, offset: to },
    ])
    return movedTo(clears ? cleared(stored) : stored, Object.fromEntries(positions))
  })
  const store = (change: Partial<Progress>): Promise<void> => {
    for (const [at, task] of held.tasks.entries()) task.progress = { ...progresses[at], ...change }
    return held.commit()
  }
  if (clears) {
    await store({ clearing: true })
    await backend.clearState()
  }
  await store({})
  await held.release()
  return done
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
