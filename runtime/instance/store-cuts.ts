import { TableError } from '../../core/errors.ts'
import type { Claim, OutboxBatch, TaskCheckpoint } from '../../state/backend.ts'
import type { TableSession } from '../../state/table-session.ts'
import type { TableStep } from '../../topology/step.ts'
import { withCounts } from '../task/progress.ts'
import { Results } from '../task/results.ts'
import type { Cut, Task } from '../task/task.ts'
import { type RowWork, writeRows } from '../task/write-rows.ts'
import type { Host } from './host.ts'
import type { Seat } from './seat.ts'
import type { Rehearsal, TableWaits } from './table-waits.ts'

/** A task's cut, ready to be stored. */
export interface Draft extends Omit<Cut, 'results'> {
  readonly seat: Seat
  readonly task: Task
  readonly claim: Claim
  /** The task's own, and then those of writing its rows. */
  readonly results: readonly Results[]
  readonly outbox: readonly OutboxBatch[]
}

interface Job extends RowWork {
  readonly draft: Draft
}

/** Commits the drafts together, but for those that cannot write a table, whose tasks wait. Returns what was stored. */
export async function storeCuts(
  host: Host,
  tableWaits: TableWaits,
  drafts: readonly Draft[],
): Promise<readonly Draft[]> {
  const jobs = jobsOf(host, drafts)
  const leaveOut = (job: Job, error: TableError): Promise<readonly Draft[]> => {
    const rehearsal: Rehearsal = (session, onTable) =>
      writeJobs(host, session, jobsOf(host, [job.draft]), ({ step }) => onTable(step.table))
    tableWaits.add(job.draft.seat, job.step.table, error, rehearsal)
    return storeCuts(
      host,
      tableWaits,
      drafts.filter((draft) => draft !== job.draft),
    )
  }
  for (const job of jobs) {
    const lock = tableWaits.lockOn(job.step.table, job.draft.seat)
    if (lock) return leaveOut(job, lock)
  }

  let current = jobs[0]
  let stored = drafts
  const writeTables = async (session: TableSession): Promise<TaskCheckpoint[]> => {
    const outcomes = await writeJobs(host, session, jobs, (job) => {
      current = job
    })
    stored = await Promise.all(drafts.map((draft) => withOutcome(host, draft, outcomes.get(draft))))
    return stored.map(toCheckpoint)
  }
  try {
    await host.backend.commit(drafts.map(toCheckpoint), jobs.length > 0 ? writeTables : undefined)
    return stored
  } catch (error) {
    if (error instanceof TableError) return leaveOut(current, error)
    throw error
  }
}

/** Table by table, in the topology's order, so that a row can refer to one of an earlier table. */
function jobsOf({ plan, clock }: Host, drafts: readonly Draft[]): Job[] {
  const now = Math.floor(clock.now())
  const ofStep = (step: TableStep): Job[] =>
    drafts.flatMap((draft) => {
      const emits = draft.results[0].rows.get(step)
      return emits
        ? { draft, stage: draft.seat.stagePlan.stage, step, emits, now, hold: draft.task.holds.ofKey(null) }
        : []
    })
  return [...plan.stages.values()].flatMap(({ stage }) => stage.tables.flatMap(ofStep))
}

async function writeJobs(
  host: Host,
  session: TableSession,
  jobs: readonly Job[],
  onBegin: (job: Job) => void,
): Promise<Map<Draft, Results>> {
  const outcomes = new Map<Draft, Results>()
  for (const job of jobs) {
    const outcome = outcomes.get(job.draft) ?? new Results(host, job.draft.claim.partition)
    outcomes.set(job.draft, outcome)
    onBegin(job)
    await writeRows(session, job, outcome)
  }
  return outcomes
}

async function withOutcome({ transport }: Host, draft: Draft, outcome: Results | undefined): Promise<Draft> {
  if (!outcome) return draft
  outcome.outputs.countInto(outcome.tally)
  return {
    ...draft,
    progress: withCounts(draft.progress, outcome.tally.counts),
    results: [...draft.results, outcome],
    outbox: [...draft.outbox, ...(await outcome.outputs.toOutbox(transport))],
  }
}

function toCheckpoint({ claim, progress, history, state, outbox, results }: Draft): TaskCheckpoint {
  const [{ resolutions, commands }] = results
  const deadLetters = results.flatMap((each) => each.deadLetters)
  return { claim, progress: JSON.stringify(progress), history, state, outbox, deadLetters, resolutions, commands }
}
