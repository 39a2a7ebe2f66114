import { execFile } from 'node:child_process'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { type Contender, ROOT } from './contender.ts'

const PROJECT = join(ROOT, 'bench', 'kafka-streams')
const CLASS_PATH = [join(PROJECT, 'target', 'classes'), join(PROJECT, 'target', 'dependency', '*')].join(delimiter)
const JVM_FLAGS = ['-Xms2g', '-Xmx2g', '-XX:+UseParallelGC', '-XX:-UsePerfData', '-Djava.io.tmpdir=.']

export async function buildKafkaStreams(): Promise<void> {
  const goals = ['--batch-mode', '--quiet', 'compile', 'dependency:copy-dependencies']
  await promisify(execFile)('mvn', goals, { cwd: PROJECT }).catch((cause) => {
    throw new Error(`Cannot build the Kafka Streams contender, which needs mvn and a JDK 17+.\n${cause.stdout}`, {
      cause,
    })
  })
}

export function kafkaStreams(threads: number, commitMs: number): Contender {
  const java = process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin', 'java') : 'java'
  const jvm = [java, ...JVM_FLAGS, '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn', '-cp', CLASS_PATH]
  return {
    name: 'kafka-streams',
    label: `kafka-streams x${threads} ${commitMs}ms`,
    processes: 1,
    repartitions: true,
    command: (job) => [...jvm, 'bench.Main', job, String(threads), String(commitMs)],
  }
}
