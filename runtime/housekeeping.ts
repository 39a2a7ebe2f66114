import type { Cancel, Clock } from '../core/clock.ts'
import { onCron } from '../core/cron.ts'
import { messageOf } from '../core/errors.ts'
import { pollCommands, pollKafka, purger, redriveOwn, shareTraffic } from './instance/chores.ts'
import type { Instance } from './instance/instance.ts'
import { sendReport } from './instance/report.ts'
import type { ServerClock } from './server-clock.ts'
import { SHARE_EVERY_MS } from './task/traffic-reports.ts'

/** Runs `chore` every `ms`, counted from the end of its last run. */
function repeat(clock: Clock, ms: number, chore: () => Promise<void>): Cancel {
  let cancel: Cancel | undefined
  const arm = (): void => {
    cancel = clock.at(clock.now() + ms, () => void chore().then(() => cancel && arm()))
  }
  arm()
  return () => {
    cancel?.()
    cancel = undefined
  }
}

export interface Schedules {
  readonly pruneCron: string
  readonly redrive?: { readonly cron: string; readonly maxAttempts: number }
}

/** The periodic work of a live app. The two polls are also how an idle instance notices an outage. */
export function startHousekeeping(instance: Instance, clock: ServerClock, { pruneCron, redrive }: Schedules): Cancel {
  const { problems, host } = instance
  let running = true
  const vital = (activity: string, chore: (instance: Instance) => Promise<unknown>) => (): Promise<void> =>
    chore(instance).then(
      () => problems.passed(activity),
      (error) => void (running && problems.failed(activity, error)),
    )
  const optional = (activity: string, chore: () => Promise<void>) => (): Promise<void> =>
    chore().catch((error) => void (running && host.logger.warn({ activity }, messageOf(error))))

  const cancels = [
    repeat(clock, 500, vital('MySQL', pollCommands)),
    repeat(clock, 3000, vital('Kafka', pollKafka)),
    repeat(
      clock,
      SHARE_EVERY_MS,
      optional('hot keys', () => shareTraffic(instance)),
    ),
    // The poll of MySQL reports an outage.
    repeat(clock, 1000, () => sendReport(instance).catch(() => {})),
    repeat(clock, 10_000, optional('purge', purger(instance))),
    repeat(
      clock,
      2000,
      vital('clock', () => clock.sync()),
    ),
    onCron(
      pruneCron,
      optional('prune', () => host.backend.prune(Math.floor(clock.now()))),
    ),
  ]
  if (redrive)
    cancels.push(
      onCron(
        redrive.cron,
        optional('redrive', () => redriveOwn(instance, redrive.maxAttempts)),
      ),
    )
  return () => {
    running = false
    for (const cancel of cancels) cancel()
  }
}
