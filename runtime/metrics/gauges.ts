import type { AgeMetric } from '../../processors/metric.ts'
import { deadlinesName } from '../../topology/step.ts'
import type { Instance } from '../instance/instance.ts'
import { totalsOf } from '../task/tally.ts'

export type Sample = readonly [labels: Record<string, string | number>, value: number]

/** A gauge that is read from the instance at each scrape. */
export interface GaugeSpec {
  readonly name: string
  readonly help: string
  readonly labels: readonly string[]
  read(instance: Instance): Sample[]
}

const feedsOf = ({ seats }: Instance) => seats.all.flatMap(({ task }) => task?.feeds ?? [])

function stepGauge(kind: 'waiting' | 'parked', help: string): GaugeSpec {
  const read = ({ seats }: Instance): Sample[] => {
    const counts = seats.all.flatMap(({ task }) => Object.entries(task?.counts ?? {}))
    return Object.entries(totalsOf(counts, kind)).map(([step, count]) => [{ step }, count])
  }
  return { name: `records_${kind}`, help, labels: ['step'], read }
}

export const GAUGES: readonly GaugeSpec[] = [
  {
    name: 'lag_records',
    help: 'Offsets between the last record processed and the end of the partition.',
    labels: ['topic', 'partition'],
    read: (instance) =>
      feedsOf(instance).map(({ topic, partition, end, offset }) => [{ topic, partition }, Math.max(0, end - offset)]),
  },
  {
    name: 'lag_seconds',
    help: 'Age of the oldest record that waits, or 0.',
    labels: ['topic', 'partition'],
    read: (instance) => {
      const now = instance.host.clock.now()
      return feedsOf(instance).map(({ topic, partition, waitingSince = now }) => [
        { topic, partition },
        Math.max(0, now - waitingSince) / 1000,
      ])
    },
  },
  {
    name: 'tasks',
    help: 'Tasks assigned to this instance.',
    labels: ['stage', 'state'],
    read: ({ seats, host }) => {
      const working = new Set<object>(seats.working)
      const states = seats.all.map((seat) => ({
        stage: seat.id.stage,
        state: seat.stop || seat.task?.problem ? 'stopped' : working.has(seat) ? 'running' : 'waiting',
      }))
      return [...host.plan.stages.keys()].flatMap((stage) =>
        ['running', 'waiting', 'stopped'].map(
          (state): Sample => [
            { stage, state },
            states.filter((each) => each.stage === stage && each.state === state).length,
          ],
        ),
      )
    },
  },
  stepGauge('waiting', 'Records that a step keeps, to pass on later.'),
  stepGauge('parked', 'Records that wait behind a dead letter.'),
  {
    name: 'held_keys',
    help: 'Keys that dead letters hold up.',
    labels: [],
    read: ({ seats }) => [[{}, seats.all.reduce((sum, { task }) => sum + (task?.holds.size ?? 0), 0)]],
  },
  {
    name: 'cache_bytes',
    help: 'Estimated memory held by the caches of stores.',
    labels: [],
    read: ({ seats }) => [[{}, seats.all.reduce((sum, { task }) => sum + (task?.cachedBytes ?? 0), 0)]],
  },
]

export function ageGauge(step: string, { name, help, punctuator, leadMs }: AgeMetric): GaugeSpec {
  const read = ({ seats, host }: Instance): Sample[] => {
    const dueAts = seats.all.map(
      ({ task }) => task?.state.deadlines.get(deadlinesName(step, punctuator))?.peek()?.dueAt,
    )
    const setAt = Math.min(...dueAts.map((dueAt) => dueAt ?? Infinity)) - leadMs
    return [[{ step }, Math.max(0, host.clock.now() - setAt) / 1000]]
  }
  return { name, help, labels: ['step'], read }
}
