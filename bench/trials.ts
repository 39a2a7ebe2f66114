import { basename } from 'node:path'
import { CONTENDERS, type Contender, type ContenderName } from './contenders/contender.ts'
import { handWritten } from './contenders/hand-written.ts'
import { kafkaStreams, ROCKSDB_SETTINGS } from './contenders/kafka-streams.ts'
import { millrace } from './contenders/millrace.ts'
import { fileOrders } from './input/file-orders.ts'
import { generatedOrders } from './input/generated-orders.ts'
import type { Figures } from './measure/figures.ts'
import { CORES, type Options } from './options.ts'
import type { Run } from './run.ts'
import { drain } from './scenarios/drain.ts'
import { idle } from './scenarios/idle.ts'
import { EVENTS_PER_SECOND, latency } from './scenarios/latency.ts'
import { type Job, WORKLOADS, type Workload, type WorkloadName } from './workloads.ts'

/** One table of the report. */
export interface Trial {
  readonly title: string
  readonly workload: Workload
  readonly contenders: readonly Contender[]
  measure(run: Run): Promise<Figures>
}

const SCENARIOS = ['remembered', 'replay', 'takeover', 'memory', 'partitions', 'keys', 'latency', 'idle'] as const
const ALL_SCENARIOS: readonly Partial<Options>[] = [
  { remembered: 30_000_000 },
  { replay: true },
  { takeover: true, remembered: 3_000_000, events: 8_000_000 },
  // At two bytes an id, the Bloom filters are four times the cache, which is half of the memory.
  { memory: '32MiB', remembered: 34_000_000, events: 1_000_000 },
  { events: 30_000_000, contenders: ['millrace'], instances: [1] },
  { partitions: 60 },
  { keys: 2000 },
  { latency: true },
  { idle: true },
]
const PARTITIONS = 6
const DUPLICATE_SHARE = 0.02
const FILE_EVENTS = 1_000_000
const IDLE_INPUT = { partitions: 100, events: 10_000 }
/** Batches are sealed by their deadline, never by size. */
const LATENCY_LIMITS = { maxWait: '2s', maxSize: 1_000_000, history: EVENTS_PER_SECOND } as const

function scenariosOf(options: Options): string[] {
  return SCENARIOS.filter((name) => options[name]).map((name) =>
    options[name] === true ? name : `${name} ${options[name]}`,
  )
}

function contendersFor(name: WorkloadName | 'file', job: Job, options: Options): Contender[] {
  const alone = scenariosOf(options).length > 0
  const { instances = alone ? [1] : [1, CORES], threads = [CORES], commitMs = [1000] } = options
  const { rocksdb = name === 'count-large' ? ROCKSDB_SETTINGS : (['large'] as const) } = options
  const usual: readonly ContenderName[] = alone
    ? ['millrace']
    : name === 'warehouse'
      ? CONTENDERS
      : ['millrace', 'kafka-streams']
  const contenders = (options.contenders ?? usual).flatMap((contender) => {
    if (contender === 'millrace') return Array.from(new Set(instances), (count) => millrace(count, options))
    if (contender === 'kafka-streams') {
      return threads.flatMap((count) => commitMs.flatMap((ms) => rocksdb.map((each) => kafkaStreams(count, ms, each))))
    }
    return job === 'warehouse' ? [handWritten(contender)] : []
  })
  if (contenders.length === 0) throw new Error(`The hand-written service has no ${job} job. Choose another contender.`)
  return contenders
}

async function workloadFor(name: WorkloadName | 'file', options: Options): Promise<Workload> {
  const { file = '', seed, replay, takeover } = options
  const preset = name === 'file' ? { ...WORKLOADS.warehouse, events: FILE_EVENTS } : WORKLOADS[name]
  const usual = options.idle ? IDLE_INPUT : { partitions: PARTITIONS, events: preset.events }
  const { partitions = usual.partitions, events = usual.events, keys = preset.keys } = options
  const history = options.remembered ?? (replay || takeover ? events : 0)
  // A repeat's delay could not be told from its original's.
  const duplicateShare = options.latency ? 0 : DUPLICATE_SHARE
  const shape = { seed, keys, hotShare: preset.hotShare, duplicateShare, replayFrom: replay ? history : undefined }
  const orders = name === 'file' ? await fileOrders(file) : generatedOrders(shape)
  const workload: Workload = { ...preset, maxWait: '30m', partitions, events, history, orders }
  if (!options.latency) return workload
  if (preset.job === 'count') throw new Error('--latency needs a warehouse workload, or filter.')
  return { ...workload, ...LATENCY_LIMITS, events: options.seconds * EVENTS_PER_SECOND }
}

async function trialOf(name: WorkloadName | 'file', options: Options): Promise<Trial> {
  const workload = await workloadFor(name, options)
  return {
    title: [name === 'file' ? basename(options.file ?? '') : name, ...scenariosOf(options)].join(', '),
    workload,
    contenders: contendersFor(name, workload.job, options),
    measure(run) {
      if (options.latency) return latency(run)
      return options.idle ? idle(run, options.seconds) : drain(run, options.takeover === true)
    },
  }
}

function workloadNames({ all, workloads, file, latency }: Options): (WorkloadName | 'file')[] {
  const named = all ? (Object.keys(WORKLOADS) as WorkloadName[]) : workloads
  if (file) return [...(named ?? []), 'file']
  return named ?? (latency ? ['warehouse', 'filter'] : ['warehouse'])
}

export function trialsFor(options: Options): Promise<Trial[]> {
  const plain = { ...options, all: false, file: undefined, contenders: undefined }
  const withScenarios = options.all && (options.contenders?.includes('millrace') ?? true)
  const scenarios = withScenarios ? ALL_SCENARIOS.map((scenario) => ({ ...plain, ...scenario })) : []
  return Promise.all([options, ...scenarios].flatMap((each) => workloadNames(each).map((name) => trialOf(name, each))))
}
