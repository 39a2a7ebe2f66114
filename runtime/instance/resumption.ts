import { StopError } from '../../core/errors.ts'
import type { ClaimedTask, OutboxBatch, Skip } from '../../state/backend.ts'
import { taskName } from '../../state/task-id.ts'
import { type Input, inputsOf } from '../plan.ts'
import { cutOff, layoutChanged } from '../setup/layout-number.ts'
import { layoutProblem } from '../setup/stage-layout.ts'
import { type InputPosition, movedTo, type Progress, parseProgress } from '../task/progress.ts'
import type { GroupOffset } from '../transport.ts'
import { outputMissing } from '../transport-errors.ts'
import type { Host } from './host.ts'
import { judge, parseMarker } from './marker.ts'
import type { Seat } from './seat.ts'
import type { Stop } from './stops.ts'

const SKIP = '"millrace resolve skip" goes on from the first record that it now holds.'

/** Where a claimed task goes on from. */
export interface Resumption {
  readonly progress: Progress
  /** What is still to be published. */
  readonly outbox: readonly OutboxBatch[]
}

export interface Evidence {
  readonly row: ClaimedTask
  /** The stable read, one for each input. */
  readonly offsets: readonly (GroupOffset | undefined)[]
  /** Set if the task has stopped at this checkpoint before. */
  readonly choices: Stop['choices'] | undefined
  readonly skips: readonly Skip[]
  readonly layoutNumber: number
}

/** Throws a `StopError` where going on could lose or repeat records, unless an operator has chosen a way out. */
export async function resume(host: Host, seat: Seat, evidence: Evidence): Promise<Resumption> {
  const { row, offsets, choices, skips, layoutNumber } = evidence
  if (layoutNumber !== host.plan.layoutNumber) throw layoutChanged()
  const stored = parseProgress(row.progress)
  const problem = unfinishedWork(stored) ?? missingInput(seat) ?? layoutProblem(seat.stagePlan)
  if (problem) throw problem
  const verdict = judge(host.plan.storeId, row, offsets)
  const choice = verdict instanceof StopError ? choices?.[verdict.code] : undefined
  if (verdict instanceof StopError && !choice) throw verdict
  // Whatever the verdict now, since a takeover that made this choice may have moved the marker and then crashed.
  const takesKafkas = choices?.MYSQL_BEHIND === 'skip' || choices?.OTHER_STORE === 'skip'

  const inputs = { ...stored.inputs }
  /** Where a task with no checkpoint would have begun, so that a skip from there is counted. */
  const firsts: Record<string, InputPosition> = {}
  for (const [at, input] of inputsOf(seat.stagePlan, row.partition).entries()) {
    const { topic } = input
    const committed = offsets[at] && { topicId: topic.info.id, offset: offsets[at].offset }
    const own = inputs[topic.name] ?? firstPosition(input, row.partition)
    // A sound marker is further on only after a rewind, or if another stage read the topic before a change of topology.
    const inherits =
      !choices && !stored.rewound && committed && parseMarker(offsets[at]) && committed.offset > own.offset
    const known = inherits ? committed : own
    const kafkas = takesKafkas && committed
    const doubted = seat.stop !== undefined || choices !== undefined || known.topicId !== topic.info.id
    const chosen = (doubted && kafkas) || known
    const position = { ...chosen, offset: pastSkips(skips, topic.name, chosen.offset) }
    if (!stored.inputs[topic.name] && skips.some((skip) => skip.topic === topic.name)) firsts[topic.name] = own
    inputs[topic.name] = doubted ? await checked(host, input, row.partition, position, choices) : position
  }
  const sends = (verdict === 'unpublished' || choice === 'resend') && !choices?.UNPUBLISHABLE
  const outbox = sends ? row.outbox : []
  const stranded = outbox.find(({ topic }) => host.plan.topics.get(topic)?.missing)
  if (stranded) throw outputMissing(stranded)
  // Only now, since a deleted topic takes its offsets with it, and its task is tried again and again.
  if (verdict === 'unknown' && row.checkpoint > 0 && !stored.rewound) {
    host.logger.warn({ task: taskName(seat.id) }, "The group's offsets were reset or have expired; MySQL's stand")
  }
  return { progress: movedTo(movedTo(stored, firsts), inputs), outbox }
}

/** A partition that came after the app's first start belongs to the topic as it is now, which may be another. */
function firstPosition({ topic, start }: Input, partition: number): InputPosition {
  const offset = start.offsets[partition]
  return offset === undefined ? { topicId: topic.info.id, offset: 0 } : { topicId: start.topicId, offset }
}

export function pastSkips(skips: readonly Skip[], topic: string, offset: number): number {
  return skips.reduce((at, skip) => (skip.topic === topic && skip.from <= at && at < skip.to ? skip.to : at), offset)
}

export function unfinishedWork({ clearing, unfinished }: Progress): StopError | undefined {
  if (clearing)
    return new StopError(
      'REWIND_UNFINISHED',
      'A rewind was clearing the state. Stop the app, and run it again to its end.',
    )
  return unfinished === undefined ? undefined : cutOff(unfinished)
}

function missingInput({ stagePlan }: Seat): StopError | undefined {
  const input = stagePlan.inputs.find(({ topic }) => topic.missing)
  if (!input) return undefined
  const wayOut = input.step.internal ? 'Restart an instance, which creates it again' : 'Create it again'
  return new StopError(
    'TOPIC_MISSING',
    `Topic "${input.topic.name}" has been deleted. ${wayOut}, then run "millrace resolve".`,
  )
}

async function checked(
  { transport }: Host,
  { topic }: Input,
  partition: number,
  position: InputPosition,
  choices: Evidence['choices'],
): Promise<InputPosition> {
  const target = [{ topic: topic.name, partition }]
  const [first] = await transport.listOffsets(target, 'earliest')
  const [end] = await transport.listOffsets(target, 'latest')
  const { topicId, offset } = position
  const where = `"${topic.name}" partition ${partition}`
  let problem: StopError
  if (topicId !== topic.info.id) {
    problem = new StopError(
      'TOPIC_RECREATED',
      `Topic ${where} was deleted and created again, so the stored offset names none of its records. ${SKIP}`,
    )
  } else if (offset < first) {
    problem = new StopError(
      'OFFSET_OUT_OF_RANGE',
      `Offsets ${offset} to ${first - 1} of ${where} were deleted before they were read. ${SKIP}`,
    )
  } else if (offset > end) {
    problem = new StopError(
      'OFFSET_OUT_OF_RANGE',
      `Kafka has lost records that were read: ${where} ends at offset ${end}, and the app is at ${offset}. ` +
        '"millrace resolve skip" goes on from its end.',
    )
  } else return position
  if (!choices?.[problem.code]) throw problem
  return { topicId: topic.info.id, offset: topicId === topic.info.id && offset > end ? end : first }
}
