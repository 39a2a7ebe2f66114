import { BAD_KEY_PREFIX, TOPICS } from '../job.ts'
import type { Amendment, Batch, DeadLetter, Evidence, Logged, Parsed, Request, Violation } from './evidence.ts'
import { parse } from './evidence.ts'
import { checkOrders, type Orders, readOrders } from './orders.ts'
import { checkSequence } from './sequence.ts'

/** Holds a finished run to the warehouse job's contract. The input topic is the truth about what was requested. */
export function check(evidence: Evidence): Violation[] {
  const violations: Violation[] = []
  const bad = evidence.requests.filter(isBad)
  const orders = readOrders(parse<Request>(evidence.requests.filter((request) => !isBad(request))))
  const batches = parse<Batch>(evidence.batches)
  const amendments = parse<Amendment>(evidence.amendments)

  checkIds('batch_id', batches, parse(evidence.aborted.batches), violations)
  checkIds('amendment_id', amendments, parse(evidence.aborted.amendments), violations)
  const bodies = <Body>(records: Parsed<Body>[]): Body[] => records.map(({ body }) => body)
  const shipments = checkOrders(orders, bodies(batches), bodies(amendments), violations)
  checkSequence(orders, batches, shipments, violations)
  checkDeadLetters('the dead-letter topic', bad, evidence.deadLetters.map(toDeadLetter), violations)
  checkDeadLetters('the dead-letter table', bad, evidence.deadLetterRows, violations)
  const shipped = batches.reduce((sum, { body }) => sum + body.order_ids.length, 0)
  checkCounts(evidence, orders, { bad: bad.length, shipped }, violations)
  return violations
}

function isBad({ key }: Logged): boolean {
  return key?.startsWith(BAD_KEY_PREFIX) === true
}

/** An output is durable before it is sent, so an aborted copy must have been sent again, byte for byte. */
function checkIds<Field extends string>(
  field: Field,
  committed: readonly Parsed<Record<Field, string>>[],
  aborted: readonly Parsed<Record<Field, string>>[],
  violations: Violation[],
): void {
  const byId = Map.groupBy(committed, ({ body }) => body[field])
  for (const [id, { length }] of byId) {
    if (length > 1) violations.push({ kind: 'repeated', message: `${field} ${id} was committed ${length} times` })
  }
  for (const { body, value } of [...committed, ...aborted]) {
    const id = body[field]
    const first = byId.get(id)?.[0]
    if (!first) violations.push({ kind: 'lost', message: `${field} ${id} was aborted and never sent again` })
    else if (first.value !== value) violations.push({ kind: 'wrong', message: `${field} ${id} names two bodies` })
  }
}

function toDeadLetter({ headers, value }: Logged): DeadLetter {
  const [partition, offset] = ['partition', 'offset'].map((name) => Number(headers[`millrace-origin-${name}`]))
  return { partition, offset, value }
}

function checkDeadLetters(
  place: string,
  bad: readonly Logged[],
  letters: readonly DeadLetter[],
  violations: Violation[],
): void {
  const originOf = ({ partition, offset }: DeadLetter): string => `${partition}@${offset}`
  const byOrigin = Map.groupBy(letters, originOf)
  for (const record of bad) {
    const origin = originOf(record)
    const copies = byOrigin.get(origin) ?? []
    byOrigin.delete(origin)
    const message = `Bad request ${origin} is in ${place} ${copies.length} times`
    if (copies.length !== 1) violations.push({ kind: copies.length === 0 ? 'lost' : 'repeated', message })
    else if (copies[0].value !== record.value) {
      violations.push({ kind: 'wrong', message: `Bad request ${origin} has other bytes in ${place}` })
    }
  }
  for (const origin of byOrigin.keys()) {
    violations.push({ kind: 'wrong', message: `${origin} is in ${place}, but is no bad request` })
  }
}

function checkCounts(
  { counts, requests, batches, amendments }: Evidence,
  { duplicates, stale }: Orders,
  { bad, shipped }: { bad: number; shipped: number },
  violations: Violation[],
): void {
  const good = requests.length - bad
  const expected = {
    [`read ${TOPICS.requests}`]: requests.length,
    [`written ${TOPICS.repartition}`]: good,
    [`read ${TOPICS.repartition}`]: good,
    [`written ${TOPICS.batches}`]: batches.length,
    [`written ${TOPICS.amendments}`]: amendments.length,
    [`written ${TOPICS.deadLetters}`]: bad,
    'dead-lettered': bad,
    dropped: good - shipped - amendments.length,
    'dropped transfers duplicate': duplicates,
    'dropped transfers stale': stale,
  }
  for (const [prefix, wanted] of Object.entries(expected)) {
    const stored = Object.entries(counts)
      .filter(([name]) => `${name} `.startsWith(`${prefix} `))
      .reduce((sum, [, count]) => sum + count, 0)
    if (stored !== wanted)
      violations.push({ kind: 'wrong', message: `The count "${prefix}" is ${stored}, not ${wanted}` })
  }
}
