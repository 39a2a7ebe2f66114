import { crc32 } from 'node:zlib'
import {
  eventTime,
  GRACE_MS,
  isRight,
  JOIN_WITHIN_MS,
  STREAM_PARTS,
  TABLE_PARTS,
  WINDOW_MS,
} from '../input/event-times.ts'
import type { Workload } from '../workloads.ts'
import { type Check, wrong } from './check.ts'

type Results = Iterable<readonly [key: string, value: string]>

/** The output is these results in any order, by their number and the sum of their checksums. */
function sameResults(expected: Results, counts: (value: string) => boolean = () => true): Check {
  let left = 0
  let sum = 0
  function add(sign: number, key: string, value: string): void {
    if (!counts(value)) return
    left += sign
    sum = (sum + sign * crc32(`${key} ${value}`)) | 0
  }
  for (const [key, value] of expected) add(1, key, value)
  return {
    accept(_, key, value) {
      add(-1, key, value)
      if (left < 0) wrong('there are too many results')
      if (left === 0 && sum !== 0) wrong('the results are not the expected ones')
      return undefined
    },
    missing: () => (left > 0 ? `${left} results are missing` : undefined),
  }
}

function* inputOf({ orders, history, events }: Workload): Generator<{ key: string; id: string; time: number }> {
  for (let event = 0; event < history + events; event++) {
    const order = orders.orderAt(event)
    yield { key: orders.location(order), id: String(orders.request(order)?.order_id), time: eventTime(event) }
  }
}

/** The last windows never close, or close on some partitions only, so they are left out. */
export function windowedCountCheck(workload: Workload): Check {
  function* windows(): Results {
    let counts = new Map<string, number>()
    let start = eventTime(0)
    for (const { key, time } of inputOf(workload)) {
      if (time >= start + WINDOW_MS) {
        for (const [each, count] of counts) yield [each, `${start} ${count}`]
        counts = new Map()
        start += WINDOW_MS
      }
      counts.set(key, (counts.get(key) ?? 0) + 1)
    }
  }
  const lastStart = eventTime(workload.history + workload.events) - WINDOW_MS - 2 * GRACE_MS
  return sameResults(windows(), (value) => Number.parseInt(value, 10) <= lastStart)
}

export function tableJoinCheck(workload: Workload): Check {
  function* pairs(): Results {
    const latest = new Map<string, string>()
    for (const { key, id } of inputOf(workload)) {
      if (isRight(id, TABLE_PARTS)) latest.set(key, id)
      else if (latest.has(key)) yield [key, `${id} ${latest.get(key)}`]
    }
  }
  return sameResults(pairs())
}

export function streamJoinCheck(workload: Workload): Check {
  function* pairs(): Results {
    const recent = new Map<string, { id: string; time: number }[]>()
    for (const { key, id, time } of inputOf(workload)) {
      const near = recent.get(key)?.filter((other) => other.time >= time - JOIN_WITHIN_MS) ?? []
      const right = isRight(id, STREAM_PARTS)
      for (const other of near) {
        if (isRight(other.id, STREAM_PARTS) !== right) yield [key, right ? `${other.id} ${id}` : `${id} ${other.id}`]
      }
      recent.set(key, [...near, { id, time }])
    }
  }
  return sameResults(pairs())
}
