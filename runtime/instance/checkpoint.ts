import type { Membership } from '../transport.ts'
import type { Host } from './host.ts'
import type { Phase } from './observer.ts'
import type { Publishing } from './publishing.ts'
import type { WorkingSeat } from './seat.ts'
import { type Draft, storeCuts } from './store-cuts.ts'
import type { TableWaits } from './table-waits.ts'

export interface CheckpointParts {
  readonly host: Host
  readonly publishing: Publishing
  readonly tableWaits: TableWaits
}

async function draftOf({ transport }: Host, seat: WorkingSeat): Promise<Draft> {
  const { task, claim } = seat
  const { results, ...cut } = task.cut()
  return { seat, task, claim, ...cut, results: [results], outbox: await results.outputs.toOutbox(transport) }
}

/** Together the cuts would hold the event loop for too long. A task that is discarded meanwhile is left out. */
async function cutAll(host: Host, seats: readonly WorkingSeat[], onCut: () => void): Promise<Draft[]> {
  const drafts: Promise<Draft>[] = []
  for (const seat of seats) {
    const breath = host.clock.breatheIfDue?.()
    if (breath) await breath
    if (!seat.task) continue
    const draft = draftOf(host, seat)
    // It is awaited below, perhaps only after it has failed.
    draft.catch(() => {})
    drafts.push(draft)
  }
  onCut()
  return Promise.all(drafts)
}

/**
 * Makes the tasks' work durable in MySQL, then publishes it. Call it between steps, and start no other until `onCut` is
 * called. After a rejection the tasks must be taken over again.
 */
export async function checkpoint(
  { host, publishing, tableWaits }: CheckpointParts,
  seats: readonly WorkingSeat[],
  membership: Membership,
  onCut: () => void,
): Promise<void> {
  const { clock, observer, logger } = host
  let since = clock.now()
  const finished = (phase: Phase): void => {
    const now = clock.now()
    observer.finished(phase, now - since)
    since = now
  }

  let stored = false
  try {
    const drafts = await cutAll(host, seats, onCut)
    if (drafts.length === 0) return
    finished('encode')
    const committed = await storeCuts(host, tableWaits, drafts)
    stored = true
    const publications = committed.map(({ seat, task, claim, progress, results, outbox }) => {
      task.acknowledge(progress)
      seat.claim = { ...claim, checkpoint: claim.checkpoint + 1 }
      seat.inputs = progress.inputs
      seat.unpublishedAt = outbox.length > 0 ? progress.at : undefined
      for (const { tally } of results) observer.counted(tally)
      const letters = results.flatMap(({ deadLetters }) => deadLetters).filter(({ state }) => state === 'open')
      const [first] = letters
      // The task has not seen its refused rows.
      if (results[1]?.deadLetters.some(({ hold }) => hold)) task.holds.offer(true)
      // The error's text may quote the record, so it stays in MySQL.
      if (first) logger.warn({ ...seat.id, count: letters.length, step: first.step, code: first.code }, 'Dead letters')
      return { seat, claim: seat.claim, progress, outbox }
    })
    finished('mysql')
    if (publications.length > 0) await publishing.publish(membership, publications, finished)
    for (const { seat, outbox } of publications) seat.published(outbox.length > 0, clock.now())
  } catch (error) {
    for (const seat of seats) {
      if (stored) seat.verifiedIn = undefined
      else seat.discard()
    }
    throw error
  }
}
