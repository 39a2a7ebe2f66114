import { join } from 'node:path'
import { type Contender, ROOT } from './contender.ts'

const FORMS = {
  'hand-written': { perTransaction: 1, maxEvents: 40_000 },
  'hand-written-100': { perTransaction: 100, maxEvents: 150_000 },
} as const

export function handWritten(name: keyof typeof FORMS): Contender {
  const { perTransaction, maxEvents } = FORMS[name]
  const command = [join(ROOT, 'scripts', 'with-node'), join(ROOT, 'bench', 'hand-written', 'service.ts')]
  return {
    name,
    label: name,
    processes: 1,
    repartitions: false,
    maxEvents,
    command: () => [...command, String(perTransaction)],
  }
}
