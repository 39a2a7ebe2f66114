import { pipeline } from 'node:stream/promises'
import { printable } from '../core/printable.ts'
import { LINE_HEADER, Replay, type ReplayOptions, type ReplaySummary } from '../runtime/replay/replay.ts'
import { loadTopology } from './load-topology.ts'
import { readLines } from './read-lines.ts'
import { report } from './terminal.ts'

export async function replayCommand(topologyFile: string, file: string, options: ReplayOptions): Promise<void> {
  // Each line makes several short-lived buffers, and one over half the pool's size is allocated by itself.
  Buffer.poolSize = 64 * 1024
  const replay = new Replay(await loadTopology(topologyFile), options)
  async function* output(): AsyncIterable<string> {
    for await (const lines of replay.run(readLines(file))) yield printable(lines)
  }
  await pipeline(output, process.stdout, { end: false })
  report(describeSummary(await replay.summary()).join('\n'))
}

function total(counts: Record<string, number>): string {
  const parts = Object.entries(counts)
  const sum = parts.reduce((all, [, count]) => all + count, 0)
  return sum === 0 ? '0' : `${sum} (${parts.map(([name, count]) => `${name}: ${count}`).join(', ')})`
}

function describeSummary(summary: ReplaySummary): string[] {
  return [
    `Records read: ${summary.read}`,
    ...Object.entries(summary.written).map(([topic, count]) => `Written to ${topic}: ${count}`),
    `Dropped: ${total(summary.dropped)}`,
    `Dead letters: ${total(summary.deadLettered)}`,
    ...summary.firstDeadLetters.map(({ headers, step, error }) => {
      const line = headers.find(([name]) => name === LINE_HEADER)?.[1]
      return `  ${line ? `line ${line}` : `step ${step}`}: ${error.replaceAll('\n', ' ')}`
    }),
    ...(Object.keys(summary.parked).length > 0 ? [`Parked behind them: ${total(summary.parked)}`] : []),
    ...(summary.unfinished ? ['The clock was stopped with deadlines left: a punctuator keeps setting new ones.'] : []),
  ]
}
