import { execFile } from 'node:child_process'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { installTool } from '../../scripts/services/install-tool.ts'
import { ROOT } from './contender.ts'

/** Each has a Maven project in the folder of its name. */
export const JVM_CONTENDERS = ['kafka-streams', 'parallel-consumer'] as const
type JvmContender = (typeof JVM_CONTENDERS)[number]

const JDK = 'jdk-25'
const JVM_FLAGS = ['-Xms2g', '-Xmx2g', '-XX:+UseParallelGC', '-XX:-UsePerfData', '-Djava.io.tmpdir=.']

export async function buildJvmContender(name: JvmContender): Promise<void> {
  // The peer runs on the newest long-term JDK, whatever the machine has.
  await installTool('conda', JDK, 'openjdk=25')
  const goals = ['--batch-mode', '--quiet', 'compile', 'dependency:copy-dependencies']
  await promisify(execFile)('mvn', goals, { cwd: join(ROOT, 'bench', name) }).catch((cause) => {
    throw new Error(`Cannot build the ${name} contender, which needs mvn and a JDK 17+.\n${cause.stdout}`, { cause })
  })
}

export function jvmCommand(name: JvmContender, ...args: (string | number)[]): string[] {
  const target = join(ROOT, 'bench', name, 'target')
  const classPath = [join(target, 'classes'), join(target, 'dependency', '*')].join(delimiter)
  const jvm = [join(ROOT, '.tools', JDK, 'bin', 'java'), ...JVM_FLAGS, '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn']
  return [...jvm, '-cp', classPath, 'bench.Main', ...args.map(String)]
}
