import { ConfigError, StopError } from '../../core/errors.ts'
import type { ClaimedTask } from '../../state/backend.ts'
import { taskName } from '../../state/task-id.ts'
import { inputsOf } from '../plan.ts'
import { readLayoutNumber } from '../setup/layout-number.ts'
import { Task, type TaskHost } from '../task/task.ts'
import type { GroupOffset, Member, Membership } from '../transport.ts'
import type { Host } from './host.ts'
import { judge } from './marker.ts'
import type { Problems } from './problems.ts'
import type { Publication, Publishing } from './publishing.ts'
import { resume } from './resumption.ts'
import type { Seat } from './seat.ts'
import { changeStops, readStops, type Stop, type Stops } from './stops.ts'

export interface TakeoverParts {
  readonly host: Host & TaskHost
  readonly member: Member
  readonly publishing: Publishing
  readonly problems: Problems
  halt(seat: Seat, error: Error): void
}

/**
 * The one recovery path, for start-up, rebalances and every failure: claim, fence, read the marker, publish, open.
 * A task that must not go on is halted alone. After a rejection, the seats not yet working are taken over again.
 */
export async function takeOver(parts: TakeoverParts, seats: readonly Seat[], membership: Membership): Promise<void> {
  try {
    await takeOverTogether(parts, seats, membership)
  } catch (error) {
    if (!(error instanceof ConfigError && error.code === 'NOT_AUTHORIZED')) throw error
    // Markers are read and committed together, so one input that may not be read fails them all.
    if (seats.length === 1) parts.halt(seats[0], new StopError(error.code, error.message))
    else for (const seat of seats) await takeOver(parts, [seat], membership)
  }
}

async function takeOverTogether(parts: TakeoverParts, seats: readonly Seat[], membership: Membership): Promise<void> {
  const { host, member, publishing } = parts
  const { backend } = host
  const { transactionalId } = publishing
  await publishing.prepare()
  // A deposed member would fail further on anyway, but only after disturbing the rightful owner.
  await member.confirm(membership)
  const token = host.newId()
  const rows = await backend.claim(
    seats.map(({ id }) => id),
    { token, transactionalId },
  )
  await publishing.fence(rows.flatMap((row) => row.transactionalId ?? []))
  const markers = await readMarkers(host, seats)
  const [stops, commands, layoutNumber] = await Promise.all([
    readStops(backend),
    backend.readCommands(),
    readLayoutNumber(backend),
  ])
  const reopenings = Map.groupBy(
    commands.filter((command) => command.kind === 'reopen'),
    taskName,
  )

  const refusals = new Map<Seat, StopError>()
  const unlessRefused = (seat: Seat, work: Promise<unknown>): Promise<unknown> =>
    work.catch((error) => {
      if (!(error instanceof StopError)) throw error
      refusals.set(seat, error)
      parts.halt(seat, error)
    })

  const publications: Publication[] = []
  const seen = new Map<Seat, Seen>()
  for (const [at, seat] of seats.entries()) {
    const row = rows[at]
    const choices = standingChoices(host, stops[taskName(seat.id)], row, markers[at])
    seen.set(seat, { marker: markersText(markers[at]), stands: choices !== undefined })
    const orders = reopenings.get(taskName(seat.id)) ?? []
    const fits = seat.claim?.checkpoint === row.checkpoint && seat.task?.feeds.length === markers[at].length
    if (!fits || orders.length > 0) seat.discard()
    seat.reopenedFor = orders.map(({ id }) => id)
    const claim = { ...seat.id, token, checkpoint: row.checkpoint }
    seat.claim = claim
    const skips = orders.flatMap(({ skip }) => skip ?? [])
    const resuming = resume(host, seat, { row, offsets: markers[at], choices, skips, layoutNumber })
    await unlessRefused(
      seat,
      resuming.then((resumption) => {
        seat.unpublishedAt = resumption.outbox.length > 0 ? resumption.progress.at : undefined
        publications.push({ seat, claim, ...resumption })
      }),
    )
  }

  // Outboxes go one by one, so that one that can never be published holds up no other task.
  const markersOnly = publications.filter(({ outbox }) => outbox.length === 0)
  if (markersOnly.length > 0) await publishing.publish(membership, markersOnly)
  for (const publication of publications.filter(({ outbox }) => outbox.length > 0)) {
    await unlessRefused(publication.seat, publishing.publish(membership, [publication]))
  }
  await recordStops(host, stops, seen, refusals)

  const opened = await Promise.allSettled(
    publications
      .filter(({ seat }) => !refusals.has(seat))
      .map((publication) => open(parts, publication, rows[seats.indexOf(publication.seat)], stops, membership)),
  )
  for (const result of opened) if (result.status === 'rejected') throw result.reason
}

async function readMarkers({ transport, plan }: Host, seats: readonly Seat[]): Promise<(GroupOffset | undefined)[][]> {
  const wanted = seats.map(({ stagePlan, id: { partition } }) =>
    inputsOf(stagePlan, partition).map(({ topic }) => ({ topic: topic.name, partition })),
  )
  const offsets = await transport.groupOffsets(plan.app, wanted.flat())
  return wanted.map(({ length }) => offsets.splice(0, length))
}

async function open(
  { host, problems }: TakeoverParts,
  { seat, progress }: Publication,
  row: ClaimedTask,
  stops: Stops,
  membership: Membership,
): Promise<void> {
  seat.task ??= await Task.open(host, seat.stagePlan, seat.id.partition, progress)
  // The next checkpoint stores what an operator chose, and so ends the choice's hold on the task.
  if (stops[taskName(seat.id)]?.checkpoint === row.checkpoint) seat.task.dirty = true
  seat.task.results.commands.push(...seat.reopenedFor)
  seat.task.dirty ||= seat.reopenedFor.length > 0
  seat.inputs = progress.inputs
  seat.published(row.outbox.length > 0, host.clock.now())
  seat.openedAt = host.clock.now()
  seat.released = false
  if (!seat.task.problem && !seat.stop) problems.passed(seat.activity)
  seat.verifiedIn = membership
}

/** What a takeover found of a task's markers, and whether its stored stop still applies. */
interface Seen {
  readonly marker: string
  readonly stands: boolean
}

function markersText(offsets: readonly (GroupOffset | undefined)[]): string {
  return offsets.map((offset) => offset?.metadata).join()
}

/** A choice is for what the operator was shown. A restored dump may bring back one made for something else. */
function standingChoices(
  { plan }: Host,
  stop: Stop | undefined,
  row: ClaimedTask,
  offsets: readonly (GroupOffset | undefined)[],
): Stop['choices'] | undefined {
  if (stop?.checkpoint !== row.checkpoint) return undefined
  const stands = stop.marker === markersText(offsets) || judge(plan.storeId, row, offsets) === 'published'
  return stands ? stop.choices : undefined
}

async function recordStops(
  { backend }: Host,
  known: Stops,
  seen: ReadonlyMap<Seat, Seen>,
  refusals: ReadonlyMap<Seat, StopError>,
): Promise<void> {
  if (refusals.size === 0 && !seen.keys().some(({ id }) => known[taskName(id)])) return
  await changeStops(backend, (stops) => {
    for (const [seat, { marker, stands }] of seen) {
      const name = taskName(seat.id)
      const stop = stands ? stops[name] : undefined
      const error = refusals.get(seat)
      const checkpoint = seat.claim?.checkpoint ?? 0
      stops[name] = error
        ? { code: error.code, message: error.message, checkpoint, marker, choices: stop?.choices ?? {} }
        : stop
    }
  })
}
