import type { Membership } from '../transport.ts'
import type { Host } from './host.ts'
import type { Phase } from './observer.ts'
import type { Publishing } from './publishing.ts'
import type { WorkingSeat } from './seat.ts'

/**
 * Makes the tasks' work durable in MySQL, then publishes it. The work is cut before this returns, so call it between
 * steps; the tasks may then go on. After a rejection they must be taken over again.
 */
export async function checkpoint(
  { backend, transport, clock, observer, logger }: Host,
  publishing: Publishing,
  seats: readonly WorkingSeat[],
  membership: Membership,
): Promise<void> {
  let since = clock.now()
  const finished = (phase: Phase): void => {
    const now = clock.now()
    observer.finished(phase, now - since)
    since = now
  }

  let stored = false
  try {
    const cuts = await Promise.all(
      seats.map(async (seat) => {
        const { task, claim } = seat
        const cut = task.cut()
        return { seat, task, claim, cut, outbox: await cut.results.outputs.toOutbox(transport) }
      }),
    )
    finished('encode')
    await backend.commit(
      cuts.map(({ claim, outbox, cut: { progress, state, results } }) => ({
        claim,
        progress: JSON.stringify(progress),
        state,
        outbox,
        deadLetters: results.deadLetters,
        commands: results.commands,
      })),
    )
    stored = true
    const publications = cuts.map(({ seat, task, claim, cut: { progress, results }, outbox }) => {
      task.state.acknowledge()
      seat.claim = { ...claim, checkpoint: claim.checkpoint + 1 }
      seat.inputs = progress.inputs
      observer.counted(results.tally)
      const [first] = results.deadLetters
      // The error's text may quote the record, so it stays in MySQL.
      if (first)
        logger.warn(
          { ...seat.id, count: results.deadLetters.length, step: first.step, code: first.code },
          'Dead letters',
        )
      return { seat, claim: seat.claim, progress, outbox }
    })
    finished('mysql')
    await publishing.publish(membership, publications, finished)
    for (const { seat, outbox } of publications) seat.publishedAt = outbox.length > 0 ? clock.now() : undefined
  } catch (error) {
    for (const seat of seats) {
      if (stored) seat.verifiedIn = undefined
      else seat.discard()
    }
    throw error
  }
}
