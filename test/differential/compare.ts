import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { isDeepStrictEqual } from 'node:util'
import { installTool } from '../../scripts/services/install-tool.ts'
import { comparable } from './differences.ts'
import { runHistory } from './run-history.ts'

/** Runs the histories on Kafka Streams' test driver, and yields each one's steps. */
async function* askOracle(histories) {
  const jars = await installTool('maven', 'kafka-streams-4.4.0', join(import.meta.dirname, 'pom.xml'))
  const folder = mkdtempSync(join(tmpdir(), 'millrace-oracle-'))
  const flags = ['-XX:+UseSerialGC', '-XX:-UsePerfData', `-Djava.io.tmpdir=${folder}`]
  const java = spawn('java', [...flags, '-cp', join(jars, 'lib', '*'), join(import.meta.dirname, 'Oracle.java')], {
    stdio: ['pipe', 'pipe', 'inherit'],
  })
  const closed = once(java, 'close')
  // An oracle that dies shows in its exit code.
  java.stdin.on('error', () => {}).end(histories.map((history) => `${JSON.stringify(history)}\n`).join(''))
  try {
    for await (const line of createInterface({ input: java.stdout })) yield JSON.parse(line)
    const [code] = await closed
    if (code !== 0) throw new Error(`Oracle.java ended with ${code}.`)
  } finally {
    java.kill()
    await closed
    rmSync(folder, { recursive: true })
  }
}

/** For each history: how many results Kafka Streams gave, and the first step at which Millrace differs, if any. */
export async function* compare(histories) {
  let at = 0
  for await (const answer of askOracle(histories)) {
    const history = histories[at++]
    const [theirs, ours] = [answer, await runHistory(history)].map((steps) => comparable(history.operator, steps))
    const step = theirs.findIndex((results, each) => !isDeepStrictEqual(results, ours[each]))
    const difference =
      step < 0
        ? undefined
        : { sizes: history.sizes, records: history.records.slice(0, step + 1), theirs: theirs[step], ours: ours[step] }
    yield { ...history, results: answer.flat().length, difference }
  }
}
