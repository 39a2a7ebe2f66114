import { randomInt } from 'node:crypto'
import { InvalidArgumentError, program } from 'commander'
import { positive } from '../support/positive.ts'
import type { Violation } from './checker/evidence.ts'
import { FAULTS } from './faults.ts'
import { runChaos } from './run-chaos.ts'

const NAMES = Object.keys(FAULTS)
const SHOWN_PER_KIND = 10

function faultNames(text: string): string[] {
  const names = text.split(',')
  if (names.every((name) => NAMES.includes(name))) return names
  throw new InvalidArgumentError(`Choose from ${NAMES.join(', ')}.`)
}

function log(line: string): void {
  console.log(`${new Date().toISOString().slice(11, 23)} ${line}`)
}

const options = program
  .name('npm run chaos --')
  .option('--minutes <count>', 'for how long to start faults', positive, 20)
  .option('--seed <number>', 'for the traffic and the choice of faults', positive, randomInt(1, 1_000_000))
  .option('--faults <a,b>', 'which faults to inject', faultNames, NAMES)
  .parse()
  .opts<{ minutes: number; seed: number; faults: string[] }>()

log(`Seed ${options.seed}, ${options.minutes} min. Starting three brokers, MySQL and three instances of five apps`)
const { struck, trapped, evidence, examples, calls, violations } = await runChaos({ ...options, log })

const byKind = Map.groupBy(violations, ({ kind }) => kind)
for (const [kind, all] of byKind) {
  for (const { message } of all.slice(0, SHOWN_PER_KIND)) console.log(`${kind}: ${message}`)
  if (all.length > SHOWN_PER_KIND) console.log(`${kind}: and ${all.length - SHOWN_PER_KIND} more`)
}
const { requests, batches, amendments, deadLetters, aborted } = evidence
const reasons = Map.groupBy(batches, ({ value }) => JSON.parse(value!).reason)
console.log('Faults:', struck)
console.log('Checkpoints interrupted, by app:', trapped)
console.log(
  `Checked ${requests.length} requests, ${batches.length} batches ` +
    `(${[...reasons].map(([reason, { length }]) => `${length} ${reason}`).join(', ')}), ` +
    `${amendments.length} amendments, ${deadLetters.length} dead letters ` +
    `and ${aborted.batches.length + aborted.amendments.length} aborted copies`,
)
console.log(
  `Checked ${examples.events.length} order events, ${Object.keys(examples.stock).length} stock rows, ` +
    `${examples.snapshots.length} snapshots, ${examples.history.length} history rows, ` +
    `${Object.values(examples.ongoing).flat().length} ongoing orders and ${examples.deadLetters.length} refused rows`,
)
console.log(
  `Checked ${calls.applied.length} calls, ${calls.results.length} results and ${calls.audits.length} followers`,
)

const faults = Object.values(struck).reduce((sum, count) => sum + count, 0)
const books = Object.values(examples.imbalances)
const [lost, repeated, restarts] = (['lost', 'repeated', 'restart'] satisfies Violation['kind'][]).map(
  (kind) => byKind.get(kind)?.length ?? 0,
)
console.log(
  `${faults} faults, ${lost} lost, ${repeated} repeated, ${restarts} restarts needed, ` +
    `${violations.length - lost - repeated - restarts} other violations, ` +
    `${books.filter(({ length }) => length === 0).length} of ${books.length} apps reconciled`,
)
// A fault that never strikes in a long run is a fault in the harness.
const missed = options.minutes < 10 ? [] : options.faults.filter((name) => !struck[name])
if (missed.length > 0) console.error(`These faults never struck: ${missed.join(', ')}`)
process.exitCode = violations.length > 0 || faults === 0 || missed.length > 0 ? 1 : 0
