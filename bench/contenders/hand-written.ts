import { join } from 'node:path'
import type { Job } from '../workloads.ts'
import { type Contender, ROOT } from './contender.ts'

type Name = 'hand-written' | 'hand-written-100'

const FORMS: Record<Name, Partial<Record<Job, { script: string; args?: string[]; maxEvents: number }>>> = {
  'hand-written': {
    warehouse: { script: 'service.ts', args: ['1'], maxEvents: 40_000 },
    attribution: { script: 'attribution-service.ts', maxEvents: 30_000 },
  },
  'hand-written-100': {
    warehouse: { script: 'service.ts', args: ['100'], maxEvents: 150_000 },
    upsert: { script: 'upsert-service.ts', maxEvents: 80_000 },
  },
}

/** Undefined if it has no such job. */
export function handWritten(name: Name, job: Job): Contender | undefined {
  const form = FORMS[name][job]
  if (!form) return undefined
  const { script, args = [], maxEvents } = form
  return {
    name,
    label: name,
    processes: 1,
    repartitions: false,
    maxEvents,
    command: () => [join(ROOT, 'scripts', 'with-node'), join(ROOT, 'bench', 'hand-written', script), ...args],
  }
}
