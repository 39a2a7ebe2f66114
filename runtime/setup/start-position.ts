import { z } from 'zod'
import { ConfigError } from '../../core/errors.ts'
import type { Logger } from '../../core/logger.ts'
import { TIME_RULE, timeOf } from '../../core/time.ts'
import type { SourceStep } from '../../topology/step.ts'
import { type Input, type LiveTopic, partitionsOf } from '../plan.ts'
import type { Transport } from '../transport.ts'
import { pinSetting, readSetting, type Settings } from './settings.ts'

export type StartPosition = 'earliest' | 'latest' | `group:${string}` | Date | (string & {})

export type Start = 'earliest' | 'latest' | number | { readonly group: string }

function parseStart(given: unknown): Start | undefined {
  if (given === 'earliest' || given === 'latest') return given
  if (typeof given === 'string' && /^group:./.test(given)) return { group: given.slice('group:'.length) }
  return typeof given === 'number' ? undefined : timeOf(given)
}

export const startOption = z
  .custom<StartPosition>(
    (given) => parseStart(given) !== undefined,
    `must be earliest, latest, group:NAME, or ${TIME_RULE}`,
  )
  .transform((given) => parseStart(given) as Start)

export interface StartHost {
  readonly backend: Settings
  readonly transport: Transport
  readonly logger: Logger
  readonly start: Start | undefined
}

function settingOf(topic: string): string {
  return `start ${topic}`
}

export function readStart(settings: Settings, topic: string): Promise<Input['start'] | undefined> {
  return readSetting(settings, settingOf(topic))
}

/** Stores the input's start, unless another instance has. From then on the `start` option has no effect on it. */
export async function pinStart(settings: Settings, input: Input): Promise<void> {
  input.start = await pinSetting(settings, settingOf(input.topic.name), input.start)
}

/** The stored start, or the one to store if nothing else stops the app from starting. */
export async function startOf(host: StartHost, step: SourceStep, topic: LiveTopic): Promise<Input['start']> {
  const stored = await readStart(host.backend, topic.name)
  if (stored && !step.internal && host.start !== undefined) {
    host.logger.info({ topic: topic.name }, 'The app has started on this topic before, so the start option is ignored')
  }
  if (stored) return stored
  const offsets = await resolve(host, step, topic)
  if (offsets) return { topicId: topic.info.id, offsets }

  // Another instance may have started while the topic was still empty.
  const raced = await readStart(host.backend, topic.name)
  if (raced) return raced
  throw new ConfigError(
    'START_REQUIRED',
    `Topic "${topic.name}" already holds records, and this app has never read it. Say where to begin with ` +
      'MILLRACE_START (the "start" option): earliest to process them all, latest to skip them, a time, or group:NAME ' +
      'to take over from another consumer.',
  )
}

async function resolve(host: StartHost, step: SourceStep, topic: LiveTopic): Promise<number[] | undefined> {
  const { transport, logger } = host
  const start = step.internal || step.table ? 'earliest' : host.start
  const partitions = partitionsOf(topic.name, topic.info.partitions)
  if (start !== undefined && typeof start !== 'object') return transport.listOffsets(partitions, start)
  const earliest = await transport.listOffsets(partitions, 'earliest')
  const latest = await transport.listOffsets(partitions, 'latest')
  const filled = partitions.filter(({ partition }) => latest[partition] > earliest[partition])
  if (!start) return step.requireStart && filled.length > 0 ? undefined : earliest

  const committed = await transport.groupOffsets(start.group, partitions)
  if (!committed.some(Boolean)) {
    throw new ConfigError(
      'NO_GROUP_OFFSETS',
      `Cannot start from group "${start.group}": it has no offsets for topic "${topic.name}". Check its name.`,
    )
  }
  const unread = filled.map(({ partition }) => partition).filter((partition) => !committed[partition])
  if (unread.length > 0) {
    const fields = { group: start.group, topic: topic.name, partitions: unread }
    logger.warn(fields, 'The group never read these partitions, so they are read from their start')
  }
  return earliest.map((first, partition) => Math.max(first, committed[partition]?.offset ?? 0))
}
