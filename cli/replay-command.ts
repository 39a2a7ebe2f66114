import { statSync } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { ConfigError } from '../core/errors.ts'
import { silentLogger } from '../core/logger.ts'
import { printable } from '../core/printable.ts'
import { compareWindows } from '../runtime/replay/compare.ts'
import {
  LINE_HEADER,
  type Line,
  Replay,
  type ReplayOptions,
  type ReplaySummary,
  sourceOf,
} from '../runtime/replay/replay.ts'
import { topicLines } from '../runtime/replay/topic-lines.ts'
import { kafkaFromEnv } from '../runtime/server-variables.ts'
import type { Topology } from '../topology/topology.ts'
import { comparisonLines, parseWindows } from './comparison.ts'
import { loadTopology } from './load-topology.ts'
import { readLines } from './read-lines.ts'
import { print, report, withProgress } from './terminal.ts'

interface Options extends ReplayOptions {
  readonly from?: string
  readonly to?: string
  readonly compare?: readonly string[]
  readonly step?: string
  readonly json?: boolean
}

function refuse(message: string): never {
  throw new ConfigError('BAD_OPTION', message)
}

export async function replayCommand(module: string, file: string | undefined, options: Options): Promise<void> {
  const { from, to, compare, time } = options
  if ((file === undefined) === (from === undefined) || (file !== undefined && to !== undefined))
    refuse('Give either a file, or --from and perhaps --to for a topic.')
  if (compare && file !== undefined && (file === '-' || statSync(file, { throwIfNoEntry: false })?.isFile() === false))
    refuse('--compare reads its input several times, so it needs a file and not a pipe.')
  if (compare && file !== undefined && time === undefined)
    refuse("--compare needs --time, to know when each of the file's lines came.")
  // Each line makes several short-lived buffers, and one over half the pool's size is allocated by itself.
  Buffer.poolSize = 64 * 1024
  const topology = await loadTopology(module)
  const run = compare ? runComparison : runOnce
  if (file !== undefined) return run(topology, () => readLines(file), options)
  const transport = (await import('../runtime/kafka/kafka-transport.ts')).createKafkaTransport(
    kafkaFromEnv(),
    silentLogger,
  )
  try {
    await run(topology, await topicLines(transport, sourceOf(topology, options.topic).name, { from, to }), options)
  } finally {
    await transport.close()
  }
}

async function runOnce(topology: Topology, read: () => AsyncIterable<Line>, options: Options): Promise<void> {
  const replay = new Replay(topology, options)
  async function* output(): AsyncIterable<string> {
    for await (const lines of replay.run(read())) yield printable(lines)
  }
  await pipeline(output, process.stdout, { end: false })
  const summary = await replay.summary()
  report(
    options.json
      ? JSON.stringify({ ...summary, firstDeadLetters: undefined })
      : describeSummary(summary, options).join('\n'),
  )
}

async function runComparison(topology: Topology, read: () => AsyncIterable<Line>, options: Options): Promise<void> {
  const windows = parseWindows(options.compare ?? [])
  const outcomes = await withProgress((onProgress) =>
    compareWindows(topology, read, windows, { ...options, onProgress }),
  )
  await print(options.json ? [JSON.stringify(outcomes)] : comparisonLines(outcomes))
}

function total(counts: Record<string, number>): string {
  const parts = Object.entries(counts)
  const sum = parts.reduce((all, [, count]) => all + count, 0)
  return sum === 0 ? '0' : `${sum} (${parts.map(([name, count]) => `${name}: ${count}`).join(', ')})`
}

function describeSummary(summary: ReplaySummary, { time, key, from }: Options): string[] {
  return [
    `Records read: ${summary.read}`,
    ...Object.entries(summary.written).map(([topic, count]) => `Written to ${topic}: ${count}`),
    `Dropped: ${total(summary.dropped)}`,
    `Dead letters: ${total(summary.deadLettered)}`,
    ...summary.firstDeadLetters.map(({ headers, step, error }) => {
      const line = headers.find(([name]) => name === LINE_HEADER)?.[1]
      return `  ${line ? String(line).replace(/^\d/, 'line $&') : `step ${step}`}: ${error.replaceAll('\n', ' ')}`
    }),
    ...(Object.keys(summary.parked).length > 0 ? [`Parked behind them: ${total(summary.parked)}`] : []),
    ...(summary.deadLettered.NULL_KEY && !key ? ['Name the field that holds the key with --key.'] : []),
    ...(summary.read > 1 && !time && !from
      ? ['All lines came at once. To space them out, name a field with --time.']
      : []),
    ...(summary.unfinished ? ['The clock was stopped with deadlines left: a punctuator keeps setting new ones.'] : []),
    ...(summary.awaitsEventTime
      ? ['Some state still waits for later records. Set "idle" to close the last windows and joins.']
      : []),
  ]
}
