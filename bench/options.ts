import { availableParallelism } from 'node:os'
import { Command, InvalidArgumentError, Option } from 'commander'
import { appOptions } from '../runtime/app-options.ts'
import { CONTENDERS, type ContenderName } from './contenders/contender.ts'
import { ROCKSDB_SETTINGS, type RocksDbSetting } from './contenders/kafka-streams.ts'
import { WORKLOADS, type WorkloadName } from './workloads.ts'

export interface Options {
  readonly workloads?: WorkloadName[]
  readonly contenders?: ContenderName[]
  readonly all?: boolean
  readonly file?: string
  readonly runs: number
  readonly events?: number
  readonly seed: number
  readonly instances?: number[]
  readonly threads?: number[]
  readonly commitMs?: number[]
  readonly concurrency?: number[]
  readonly rocksdb?: RocksDbSetting[]
  readonly cpuProf?: string
  readonly keep?: boolean
  readonly remembered?: number
  readonly replay?: boolean
  readonly takeover?: boolean
  readonly memory?: string
  readonly partitions?: number
  readonly keys?: number
  readonly latency?: boolean
  readonly idle?: boolean
  readonly seconds: number
}

export const CORES = availableParallelism()

function whole(text: string, scale = 1): number {
  const value = Math.round(Number(text) * scale * 1000) / 1000
  if (Number.isInteger(value) && value >= 1 && value < 2 ** 30) return value
  throw new InvalidArgumentError(`It must come to a whole number from 1 to ${2 ** 30 - 1}.`)
}

const count = (text: string): number => whole(text)
const counts = (text: string, earlier: number[] = []): number[] => [...earlier, whole(text)]

/** Checked now, since only the processes that follow a long history get it. */
function memorySize(text: string): string {
  const { error } = appOptions.shape.memory.safeParse(text)
  if (error) throw new InvalidArgumentError(`It ${error.issues[0].message}.`)
  return text
}

export function parseOptions(): Options {
  const history = ['remembered', 'replay', 'takeover']
  const scenarios = [...history, 'memory', 'partitions', 'keys', 'latency', 'idle']
  return new Command('npm run bench --')
    .description('Times Millrace and its peers on real Kafka and MySQL. docs/performance.md has the method.')
    .addOption(new Option('-w, --workloads <names...>', 'warehouse by default').choices(Object.keys(WORKLOADS)))
    .addOption(new Option('-c, --contenders <names...>', 'by default, all that suit the workload').choices(CONTENDERS))
    .addOption(new Option('--all', 'every workload and scenario').conflicts(['workloads', ...scenarios]))
    .addOption(
      new Option('--file <path>', 'the warehouse job on your own requests: JSON lines, plain or gzipped').conflicts([
        'replay',
        'keys',
        'latency',
      ]),
    )
    .option('-r, --runs <n>', 'runs of each contender', count, 3)
    .option('-e, --events <n>', 'events in a run, such as 5e6; each workload has a default', count)
    .option('--seed <n>', "the generator's seed", count, 1)
    .option('-i, --instances <n...>', 'Millrace instances; by default 1, and one per core', counts)
    .option('--threads <n...>', 'Kafka Streams threads; one per core by default', counts)
    .option('--commit-ms <n...>', 'Kafka Streams commit intervals; 1000 by default', counts)
    .option('--concurrency <n...>', 'calls in flight on calls; 16, 150 and 400 by default', counts)
    .addOption(new Option('--rocksdb <settings...>', 'large by default; both on count-large').choices(ROCKSDB_SETTINGS))
    .addOption(new Option('--cpu-prof [folder]', "profile Millrace's instances").preset('profiles'))
    .option('--keep', 'keep the servers and backlogs, and run again for each line on standard input')
    .optionsGroup('Scenarios, for one Millrace instance unless -c or -i says otherwise:')
    .option('--remembered <millions>', 'process this many events first', (text) => whole(text, 1e6))
    .option('--replay', 'make half of the input a replay of old orders')
    .option('--takeover', 'time the first minute after a takeover')
    .option('--memory <size>', 'MILLRACE_MEMORY, such as 32MiB', memorySize)
    .option('--partitions <n>', 'partitions of every topic, in place of 6', count)
    .option('--keys <n>', 'warehouses, keys to count, or open orders', count)
    .addOption(new Option('--latency', 'delays at a steady 8,000 events/s').conflicts([...history, 'idle', 'events']))
    .addOption(new Option('--idle', 'CPU and MySQL writes with no input, on 100 partitions').conflicts(history))
    .option('--seconds <n>', 'how long --latency and --idle measure', count, 30)
    .parse()
    .opts<Options>()
}
