import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client'
import type { RecordedMetric } from '../../processors/metric.ts'
import type { Topology } from '../../topology/topology.ts'
import type { Advice } from '../admin/advisor.ts'
import type { CallOutcome } from '../calls/gate.ts'
import type { Instance } from '../instance/instance.ts'
import type { Observer, Phase } from '../instance/observer.ts'
import { type CountKind, countName, parseCountName, type Tally } from '../task/tally.ts'
import { ageGauge, GAUGES, type GaugeSpec } from './gauges.ts'

export type MetricsRegistry = Registry

const ADVISED = 'advised_records_per_second'
const CALL_BUCKETS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60]
const PHASE_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10]
/** prom-client's gauges whose names end as only a counter's may. */
const MISNAMED = ['handles', 'requests', 'resources'].map((kind) => `nodejs_active_${kind}_total`)

/** What fills each gauge at a scrape. Apps that share a registry share its gauges. */
const fillers = new WeakMap<Gauge, Set<() => void>>()

/** A registry that also has the metrics of the process. */
export function processRegistry(): MetricsRegistry {
  const register = new Registry()
  collectDefaultMetrics({ register, eventLoopMonitoringPrecision: 100 })
  for (const name of MISNAMED) register.removeSingleMetric(name)
  return register
}

/** One app's metrics. No label ever holds a key. */
export class AppMetrics implements Observer {
  readonly registry: Registry
  readonly #app: string
  readonly #topology: Topology
  readonly #counts: Partial<Record<CountKind, Counter>>
  readonly #phases: Histogram
  readonly #calls: Histogram
  readonly #slotWaits: Histogram
  readonly #poolWaits: Histogram
  readonly #poolUses: Histogram
  readonly #rebalances: Counter
  /** It starts at 0, so that a rate shows the first burst too. */
  readonly #deadLetters: Counter
  readonly #failures: Counter
  readonly #recorded = new Map<RecordedMetric, Counter | Histogram>()

  constructor(app: string, topology: Topology, registry = new Registry()) {
    this.registry = registry
    this.#app = app
    this.#topology = topology
    this.#counts = {
      read: this.#counter('records_in_total', 'Records read and checkpointed.', ['topic']),
      written: this.#counter('records_out_total', 'Records written, dead-letter copies included.', ['topic']),
      passed: this.#counter('records_passed_total', 'Records that a step passed on, or wrote.', ['step']),
      redriven: this.#counter('records_redriven_total', 'Dead letters run again, by where they entered.', ['step']),
      dropped: this.#counter('records_dropped_total', 'Records dropped on purpose.', ['step', 'reason']),
      'dead-lettered': this.#counter('records_dead_lettered_total', 'Dead letters written.', ['step', 'reason']),
      'timed-out': this.#counter('lane_timeouts_total', 'Records that waited out maxWait for a leader.', ['step']),
    }
    this.#phases = this.#histogram(
      'checkpoint_phase_seconds',
      'Time of each phase of a checkpoint.',
      ['phase'],
      PHASE_BUCKETS,
    )
    this.#calls = this.#histogram('call_seconds', "A call's own time.", ['dependency', 'outcome'], CALL_BUCKETS)
    this.#slotWaits = this.#histogram('call_wait_seconds', 'The wait for a slot.', ['dependency'], CALL_BUCKETS)
    this.#poolUses = this.#histogram('mysql_use_seconds', 'Time for which a connection was held.', [], PHASE_BUCKETS)
    this.#poolWaits = this.#histogram('mysql_wait_seconds', 'The wait for a connection.', [], PHASE_BUCKETS)
    this.#rebalances = this.#counter('rebalances_total', 'Assignments received from the group.', [])
    this.#deadLetters = this.#counter('dead_letters_total', 'Dead letters written, of all steps and reasons.', [])
    this.#failures = this.#counter('failures_total', 'Failed operations, each of which is tried again.', ['code'])
    for (const { metric } of this.#declared()) {
      if (metric.kind === 'age') continue
      const { name, help, label } = metric
      const labels = label ? ['step', label] : ['step']
      const made =
        metric.kind === 'counter'
          ? this.#counter(name, help, labels)
          : this.#histogram(name, help, labels, metric.buckets)
      this.#recorded.set(metric, made)
    }
  }

  /** Reports the instance's gauges until the returned function is called. */
  watch(instance: Instance): () => void {
    const { stages, destinations } = instance.host.plan
    for (const { inputs } of stages.values())
      for (const { topic } of inputs) this.#count(countName('read', topic.name), 0)
    for (const { topic } of destinations.values()) this.#count(countName('written', topic.name), 0)
    this.#deadLetters.inc({ app: this.#app }, 0)
    const ages = this.#declared().flatMap(({ step, metric }) => (metric.kind === 'age' ? ageGauge(step, metric) : []))
    const watched = [...GAUGES, ...ages].map((spec) => {
      const gauge = this.#gauge(spec)
      const fill = (): void => {
        for (const [labels, value] of spec.read(instance)) gauge.set({ app: this.#app, ...labels }, value)
      }
      fillers.get(gauge)?.add(fill)
      return { gauge, fill }
    })
    return () => {
      for (const { gauge, fill } of watched) fillers.get(gauge)?.delete(fill)
    }
  }

  counted({ counts, measurements }: Tally): void {
    for (const [name, count] of counts) this.#count(name, count)
    for (const { metric, step, label, value } of measurements) {
      const labels = metric.label ? { app: this.#app, step, [metric.label]: label } : { app: this.#app, step }
      const made = this.#recorded.get(metric)
      if (made && 'observe' in made) made.observe(labels, value)
      else made?.inc(labels, value)
    }
  }

  finished(phase: Phase, ms: number): void {
    this.#phases.observe({ app: this.#app, phase }, ms / 1000)
  }

  called(dependency: string, outcome: CallOutcome, waitedMs: number, tookMs: number): void {
    this.#slotWaits.observe({ app: this.#app, dependency }, waitedMs / 1000)
    this.#calls.observe({ app: this.#app, dependency, outcome }, tookMs / 1000)
  }

  advised(advice: Advice): void {
    const gauge = this.#find<Gauge>(ADVISED) ?? new Gauge(this.#described(ADVISED, 'The rate last advised.', ['topic']))
    for (const [topic, { advisedPerSecond }] of Object.entries(advice))
      gauge.set({ app: this.#app, topic }, advisedPerSecond ?? Infinity)
  }

  usedConnection(waitedMs: number, heldMs: number): void {
    this.#poolWaits.observe({ app: this.#app }, waitedMs / 1000)
    this.#poolUses.observe({ app: this.#app }, heldMs / 1000)
  }

  rebalanced(): void {
    this.#rebalances.inc({ app: this.#app })
  }

  failed(code: string): void {
    this.#failures.inc({ app: this.#app, code })
  }

  #count(name: string, count: number): void {
    const { kind, subject, reason } = parseCountName(name)
    const labels =
      kind === 'read' || kind === 'written' ? { topic: subject } : { step: subject, ...(reason && { reason }) }
    if (kind === 'dead-lettered') this.#deadLetters.inc({ app: this.#app }, Math.max(0, count))
    this.#counts[kind]?.inc({ app: this.#app, ...labels }, Math.max(0, count))
  }

  #declared() {
    return this.#topology.stages
      .flatMap(({ processors }) => processors)
      .flatMap(({ name: step, processor }) => (processor.metrics ?? []).map((metric) => ({ step, metric })))
  }

  #counter(name: string, help: string, labels: readonly string[]): Counter {
    return this.#find(name) ?? new Counter(this.#described(name, help, labels))
  }

  #histogram(name: string, help: string, labels: readonly string[], buckets: readonly number[]): Histogram {
    return this.#find(name) ?? new Histogram({ ...this.#described(name, help, labels), buckets: [...buckets] })
  }

  #gauge({ name, help, labels }: GaugeSpec): Gauge {
    const existing = this.#find<Gauge>(name)
    if (existing) return existing
    const fills = new Set<() => void>()
    const gauge = new Gauge({
      ...this.#described(name, help, labels),
      collect() {
        this.reset()
        for (const fill of fills) fill()
      },
    })
    fillers.set(gauge, fills)
    return gauge
  }

  #find<M>(name: string): M | undefined {
    return this.registry.getSingleMetric(`millrace_${name}`) as M | undefined
  }

  #described(name: string, help: string, labels: readonly string[]) {
    return { name: `millrace_${name}`, help, labelNames: ['app', ...labels], registers: [this.registry] }
  }
}
