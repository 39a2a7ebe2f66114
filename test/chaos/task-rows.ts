import type { Servers } from './servers.ts'

export interface TaskRow {
  readonly name: string
  readonly transactionalId: string | undefined
  readonly counts: Readonly<Record<string, number>>
}

interface Columns {
  readonly stage: Buffer
  readonly part: number
  readonly progress: string | null
  readonly transactional_id: Buffer | null
}

export async function taskRows(servers: Servers, app: string): Promise<TaskRow[]> {
  const rows = await servers.select<Columns>(`SELECT * FROM millrace_tasks WHERE app = '${app}' ORDER BY stage, part`)
  return rows.map(({ stage, part, progress, transactional_id }) => ({
    name: `${app} ${stage}/${part}`,
    transactionalId: transactional_id?.toString(),
    counts: progress === null ? {} : JSON.parse(progress).counts,
  }))
}

export async function storedCounts(servers: Servers, app: string): Promise<Record<string, number>> {
  const totals: Record<string, number> = {}
  for (const { counts } of await taskRows(servers, app)) {
    for (const [name, count] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + count
  }
  return totals
}
