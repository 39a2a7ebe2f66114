import type { AgeMetric } from '../../processors/metric.ts'
import { deadlinesName } from '../../topology/step.ts'
import { BREAKER_STATES } from '../calls/breaker.ts'
import type { Gate } from '../calls/gate.ts'
import type { Instance } from '../instance/instance.ts'
import { conditionOf, TASK_STATES } from '../instance/report.ts'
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

function gateGauge(name: string, help: string, of: (gate: Gate) => number): GaugeSpec {
  const read = ({ flow }: Instance): Sample[] =>
    [...flow.gates.values()].map((gate) => [{ dependency: gate.dependency.name }, of(gate)])
  return { name, help, labels: ['dependency'], read }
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
    read: (instance) => {
      const states = instance.seats.all.map((seat) => ({
        stage: seat.id.stage,
        state: conditionOf(instance, seat).state,
      }))
      return [...instance.host.plan.stages.keys()].flatMap((stage) =>
        TASK_STATES.map(
          (state): Sample => [
            { stage, state },
            states.filter((each) => each.stage === stage && each.state === state).length,
          ],
        ),
      )
    },
  },
  {
    name: 'stage_tasks',
    help: 'Tasks that the stage has, on all instances.',
    labels: ['stage'],
    read: ({ host }) => [...host.plan.stages].map(([stage, { placement }]) => [{ stage }, placement.partitions]),
  },
  {
    name: 'input_retention_seconds',
    help: 'How long the topic keeps a record.',
    labels: ['topic'],
    read: ({ host }) =>
      [...host.plan.stages.values()]
        .flatMap(({ inputs }) => inputs)
        .map(({ topic }) => [{ topic: topic.name }, topic.info.retentionMs / 1000]),
  },
  {
    name: 'outbox_age_seconds',
    help: 'Age of the oldest checkpoint whose outputs are not known to be published, or 0.',
    labels: [],
    read: ({ seats, host }) => {
      const now = host.clock.now()
      return [[{}, (now - Math.min(now, ...seats.all.map(({ unpublishedAt = now }) => unpublishedAt))) / 1000]]
    },
  },
  stepGauge('waiting', 'Records that a step keeps, to pass on later.'),
  stepGauge('parked', 'Records that wait behind a dead letter.'),
  gateGauge('calls_in_flight', 'Calls that have begun and not ended.', ({ inFlight }) => inFlight),
  gateGauge('call_slots', 'How many calls may be in flight.', ({ concurrency }) => concurrency.limit),
  {
    name: 'breaker',
    help: "1 for the state that a dependency's breaker is in.",
    labels: ['dependency', 'state'],
    read: ({ flow }) =>
      [...flow.gates.values()].flatMap((gate) =>
        BREAKER_STATES.map(
          (state): Sample => [{ dependency: gate.dependency.name, state }, Number(gate.state === state)],
        ),
      ),
  },
  {
    name: 'partitions_paused',
    help: 'Partitions that are not being read, because a queue is full or their source is shed.',
    labels: ['topic', 'reason'],
    read: ({ seats, flow, host }) => {
      const feeds = seats.all.flatMap(
        ({ task }) => task?.feeds.map(({ input }) => ({ input, full: task.queues.room <= 0 })) ?? [],
      )
      return [...host.plan.stages.values()]
        .flatMap(({ inputs }) => inputs)
        .flatMap((input): Sample[] => {
          const own = feeds.filter((feed) => feed.input === input)
          const topic = input.topic.name
          return [
            [{ topic, reason: 'full' }, own.filter(({ full }) => full).length],
            [{ topic, reason: 'shed' }, input.rank <= flow.shedRank ? own.length : 0],
          ]
        })
    },
  },
  {
    name: 'busiest_key_share',
    help: "The share of the last second's records that had the commonest key.",
    labels: ['step'],
    read: ({ traffic, host }) =>
      traffic
        .reports(host.clock.now())
        .map(({ step, keys, perSecond }) => [{ step }, keys.length > 0 ? keys[0][1] / perSecond : 0]),
  },
  {
    name: 'spread_keys',
    help: 'Hot keys that a repartition is spreading.',
    labels: ['step'],
    read: ({ traffic, host }) =>
      [...traffic.spreaders].map(([step, each]) => [{ step }, each.hot(host.clock.now()).length]),
  },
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
