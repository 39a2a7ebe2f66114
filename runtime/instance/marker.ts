import { StopError } from '../../core/errors.ts'
import type { Claim, ClaimedTask } from '../../state/backend.ts'
import type { GroupOffset } from '../transport.ts'

export function formatMarker(storeId: string, { stage, checkpoint }: Claim): string {
  return `millrace ${storeId} ${stage} ${checkpoint}`
}

/** Undefined for offsets that someone else committed. */
export function parseMarker(
  offset: GroupOffset | undefined,
): { store: string; stage: string; checkpoint: number } | undefined {
  const [, store, stage, checkpoint] = /^millrace (\w+) (\S+) (\d+)$/.exec(offset?.metadata ?? '') ?? []
  return store ? { store, stage, checkpoint: Number(checkpoint) } : undefined
}

/** What the markers say of the task's last checkpoint. `unknown` is harmless, because it has no outbox. */
export type Verdict = 'published' | 'unpublished' | 'unknown' | StopError

/** `offsets` are the stable read of the task's inputs. An input added by a deploy has no marker at first. */
export function judge(storeId: string, row: ClaimedTask, offsets: readonly (GroupOffset | undefined)[]): Verdict {
  const markers = offsets.flatMap((offset) => parseMarker(offset) ?? [])
  const choices =
    '"millrace resolve resend" goes on from what MySQL holds, and may send outputs again; "millrace resolve skip" ' +
    "goes on from Kafka's offsets, and leaves the records in between out of the state."
  if (markers.some(({ store }) => store !== storeId)) {
    return new StopError(
      'OTHER_STORE',
      'Kafka says that this app last ran on another MySQL database. Correct MYSQL_URL, or give this deployment its ' +
        `own MILLRACE_NAMESPACE. If that database is lost: ${choices}`,
    )
  }
  const published = Math.max(...markers.filter(({ stage }) => stage === row.stage).map(({ checkpoint }) => checkpoint))
  if (published > row.checkpoint) {
    return new StopError(
      'MYSQL_BEHIND',
      `Kafka has the outputs of checkpoint ${published}, but MySQL is at ${row.checkpoint}: it was restored, or lost ` +
        `commits in a failover. Bring back the newer data if you can. Otherwise ${choices}`,
    )
  }
  if (published === row.checkpoint) return 'published'
  if (published === row.checkpoint - 1) return 'unpublished'
  if (row.outbox.length === 0) return 'unknown'
  return new StopError(
    'MARKER_LOST',
    `The group's offsets were reset or have expired, so it is not known whether the outputs of checkpoint ` +
      `${row.checkpoint} reached Kafka. Run "millrace resolve resend" to send them, perhaps for the second time, or ` +
      '"millrace resolve skip" to drop them.',
  )
}
