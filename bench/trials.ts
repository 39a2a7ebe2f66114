import { basename } from 'node:path'
import { CONTENDERS, type Contender, type ContenderName } from './contenders/contender.ts'
import { handWritten } from './contenders/hand-written.ts'
import { kafkaStreams, ROCKSDB_SETTINGS } from './contenders/kafka-streams.ts'
import { millrace } from './contenders/millrace.ts'
import { PARALLEL_CONSUMER } from './contenders/parallel-consumer.ts'
import { fileOrders } from './input/file-orders.ts'
import { generatedAdEvents } from './input/generated-ad-events.ts'
import { generatedChanges, REFUSALS, REFUSED_PERCENT, type Refusal } from './input/generated-changes.ts'
import { generatedOrders } from './input/generated-orders.ts'
import type { Figures } from './measure/figures.ts'
import { CORES, type Options } from './options.ts'
import type { Run } from './run.ts'
import { byOutput } from './scenarios/by-output.ts'
import { drain } from './scenarios/drain.ts'
import { idle } from './scenarios/idle.ts'
import { EVENTS_PER_SECOND, latency } from './scenarios/latency.ts'
import {
  EVENT_TIME_JOBS,
  type Job,
  MISBEHAVIOURS,
  type Preset,
  WORKLOADS,
  type Workload,
  type WorkloadName,
} from './workloads.ts'

/** One column of the report. */
export interface Entry {
  readonly label: string
  readonly contender: Contender
  readonly workload: Workload
  /** The same contender on easier input, whose time this one's is compared with. */
  readonly baseline?: Entry
}

/** One table of the report. */
export interface Trial {
  readonly title: string
  readonly entries: readonly Entry[]
  measure(run: Run): Promise<Figures>
}

const SCENARIOS = ['remembered', 'replay', 'takeover', 'memory', 'partitions', 'keys', 'latency', 'idle'] as const
const ALL_SCENARIOS: readonly Partial<Options>[] = [
  { remembered: 30_000_000 },
  { replay: true },
  { takeover: true, remembered: 3_000_000, events: 8_000_000 },
  // At two bytes an id, the Bloom filters are four times the cache, which is half of the memory.
  { memory: '32MiB', remembered: 34_000_000, events: 1_000_000 },
  { partitions: 60 },
  { keys: 2000 },
  // No two events share a row, so a checkpoint cannot leave any out.
  { workloads: ['upsert'], keys: 1e9, events: 800_000, contenders: ['millrace', 'hand-written-100'] },
  { latency: true },
  { idle: true },
]
const PARTITIONS = 6
const DUPLICATE_SHARE = 0.02
const CONCURRENCIES = [16, 150, 400]
/** At a low concurrency, this keeps a run to about 15 s. */
const EVENTS_PER_SLOT = 6000
/** More instances would have no partition, or more calls in flight than the peer. */
const ONE_INSTANCE: readonly string[] = ['refused', 'calls', 'bad-key', 'attribution']
const FILE_EVENTS = 1_000_000
const IDLE_INPUT = { partitions: 100, events: 10_000 }
/** Batches are sealed by their deadline, never by size. */
const LATENCY_LIMITS = { maxWait: '2s', maxSize: 1_000_000, history: EVENTS_PER_SECOND } as const

const KAFKA_STREAMS_JOBS: readonly Job[] = ['warehouse', 'count', 'filter', ...EVENT_TIME_JOBS]
/** Elsewhere, Kafka Streams is the one peer that runs unasked. */
const USUAL: Partial<Record<WorkloadName | 'file', readonly ContenderName[]>> = {
  warehouse: CONTENDERS,
  upsert: ['millrace', 'hand-written-100'],
  calls: ['millrace', 'parallel-consumer'],
  attribution: ['millrace', 'hand-written'],
}

function scenariosOf(options: Options): string[] {
  return SCENARIOS.filter((name) => options[name]).map((name) =>
    options[name] === true ? name : `${name} ${options[name]}`,
  )
}

function contendersFor(name: WorkloadName | 'file', job: Job, options: Options): Contender[] {
  const alone = scenariosOf(options).length > 0
  const {
    instances = alone || ONE_INSTANCE.includes(name) ? [1] : [1, CORES],
    threads = [CORES],
    commitMs = [1000],
  } = options
  const { rocksdb = name === 'count-large' ? ROCKSDB_SETTINGS : (['large'] as const) } = options
  const usual: readonly ContenderName[] = alone ? ['millrace'] : (USUAL[name] ?? ['millrace', 'kafka-streams'])
  const contenders = (options.contenders ?? usual).flatMap((contender) => {
    if (contender === 'millrace') return Array.from(new Set(instances), (count) => millrace(count, options))
    if (name === 'refused' || name === 'bad-key') return []
    if (contender === 'parallel-consumer') return job === 'calls' ? PARALLEL_CONSUMER : []
    if (contender === 'kafka-streams') {
      if (!KAFKA_STREAMS_JOBS.includes(job)) return []
      return threads.flatMap((count) => commitMs.flatMap((ms) => rocksdb.map((each) => kafkaStreams(count, ms, each))))
    }
    return handWritten(contender, job) ?? []
  })
  if (contenders.length > 0 || options.all) return contenders
  throw new Error(`None of those contenders runs ${name}. Choose another.`)
}

async function workloadFor(name: WorkloadName | 'file', options: Options, refusal?: Refusal): Promise<Workload> {
  const { file = '', seed, replay, takeover } = options
  const preset: Preset = name === 'file' ? { ...WORKLOADS.warehouse, events: FILE_EVENTS } : WORKLOADS[name]
  const usual = options.idle ? IDLE_INPUT : { partitions: preset.partitions ?? PARTITIONS, events: preset.events }
  const { partitions = usual.partitions, events = usual.events, keys = preset.keys } = options
  const history = options.remembered ?? (replay || takeover ? events : 0)
  // A repeat's delay could not be told from its original's.
  const duplicateShare = options.latency ? 0 : DUPLICATE_SHARE
  const shape = { seed, keys, hotShare: preset.hotShare, duplicateShare, replayFrom: replay ? history : undefined }
  const ofChanges = preset.job === 'upsert' || preset.job === 'in-order'
  const generated =
    preset.job === 'attribution'
      ? generatedAdEvents(seed, preset.hotShare, partitions)
      : ofChanges
        ? generatedChanges({ ...shape, refusal })
        : generatedOrders(shape)
  const orders = name === 'file' ? await fileOrders(file) : generated
  const workload: Workload = { ...preset, maxWait: '30m', partitions, events, history, orders }
  if (!options.latency) return workload
  if (preset.job !== 'warehouse' && preset.job !== 'filter')
    throw new Error('--latency needs a warehouse workload, or filter.')
  return { ...workload, ...LATENCY_LIMITS, events: options.seconds * EVENTS_PER_SECOND }
}

function callEntries(name: WorkloadName, given: Workload, options: Options): Entry[] {
  return (options.concurrency ?? CONCURRENCIES).flatMap((concurrency) => {
    const events = options.events ?? Math.min(given.events, EVENTS_PER_SLOT * concurrency)
    const workload = { ...given, concurrency, events }
    return contendersFor(name, 'calls', options).flatMap((contender) => {
      const baseline = { label: `${contender.label} at ${concurrency}`, contender, workload }
      const worse = (name === 'bad-key' ? MISBEHAVIOURS : []).map((badKey) => ({
        label: `${baseline.label}, one key ${badKey}`,
        contender,
        workload: { ...workload, badKey },
        baseline,
      }))
      return [baseline, ...worse]
    })
  })
}

async function entriesFor(name: WorkloadName | 'file', options: Options): Promise<Entry[]> {
  if (name === 'refused' && options.keys) throw new Error('--keys does not suit refused, where each event has its own.')
  const workload = await workloadFor(name, options)
  if (name === 'calls' || name === 'bad-key') return callEntries(name, workload, options)
  const entries: Entry[] = []
  for (const contender of contendersFor(name, workload.job, options)) {
    const events = Math.min(workload.events, contender.maxEvents ?? Infinity)
    const baseline = { label: contender.label, contender, workload: { ...workload, events } }
    entries.push(baseline)
    for (const refusal of name === 'refused' ? REFUSALS : []) {
      const label = `${contender.label}, ${REFUSED_PERCENT}% ${refusal}`
      entries.push({ label, contender, workload: await workloadFor(name, options, refusal), baseline })
    }
  }
  return entries
}

async function trialOf(name: WorkloadName | 'file', options: Options): Promise<Trial> {
  return {
    title: [name === 'file' ? basename(options.file ?? '') : name, ...scenariosOf(options)].join(', '),
    entries: await entriesFor(name, options),
    measure(run) {
      if (options.latency) return latency(run)
      if (name === 'attribution' && !options.idle) return byOutput(run)
      return options.idle
        ? idle(run, options.seconds)
        : drain(run, options.takeover === true, options.memory !== undefined)
    },
  }
}

function workloadNames({ all, workloads, file, latency }: Options): (WorkloadName | 'file')[] {
  const named = all ? (Object.keys(WORKLOADS) as WorkloadName[]) : workloads
  if (file) return [...(named ?? []), 'file']
  return named ?? (latency ? ['warehouse', 'filter'] : ['warehouse'])
}

export async function trialsFor(options: Options): Promise<Trial[]> {
  const plain = { ...options, all: false, file: undefined, contenders: undefined }
  const withScenarios = options.all && (options.contenders?.includes('millrace') ?? true)
  const scenarios = withScenarios ? ALL_SCENARIOS.map((scenario) => ({ ...plain, ...scenario })) : []
  const trials = await Promise.all(
    [options, ...scenarios].flatMap((each) => workloadNames(each).map((name) => trialOf(name, each))),
  )
  return trials.filter(({ entries }) => entries.length > 0)
}
