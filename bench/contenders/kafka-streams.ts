import { execFile } from 'node:child_process'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { installTool } from '../../scripts/services/install-tool.ts'
import { type Contender, ROOT } from './contender.ts'

const PROJECT = join(ROOT, 'bench', 'kafka-streams')
const CLASS_PATH = [join(PROJECT, 'target', 'classes'), join(PROJECT, 'target', 'dependency', '*')].join(delimiter)
const JVM_FLAGS = ['-Xms2g', '-Xmx2g', '-XX:+UseParallelGC', '-XX:-UsePerfData', '-Djava.io.tmpdir=.']

const JDK = 'jdk-25'

export async function buildKafkaStreams(): Promise<void> {
  // The peer runs on the newest long-term JDK, whatever the machine has.
  await installTool('conda', JDK, 'openjdk=25')
  const goals = ['--batch-mode', '--quiet', 'compile', 'dependency:copy-dependencies']
  await promisify(execFile)('mvn', goals, { cwd: PROJECT }).catch((cause) => {
    throw new Error(`Cannot build the Kafka Streams contender, which needs mvn and a JDK 17+.\n${cause.stdout}`, {
      cause,
    })
  })
}

/** `large` is `RocksSettings.java`. */
export const ROCKSDB_SETTINGS = ['large', 'default'] as const
export type RocksDbSetting = (typeof ROCKSDB_SETTINGS)[number]

export function kafkaStreams(threads: number, commitMs: number, rocksDb: RocksDbSetting): Contender {
  const java = join(ROOT, '.tools', JDK, 'bin', 'java')
  const jvm = [java, ...JVM_FLAGS, '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn', '-cp', CLASS_PATH]
  return {
    name: 'kafka-streams',
    label: `kafka-streams x${threads} ${commitMs}ms ${rocksDb}`,
    processes: 1,
    repartitions: true,
    command: (job) => [...jvm, 'bench.Main', job, String(threads), String(commitMs), rocksDb],
  }
}
