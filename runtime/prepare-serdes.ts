import { ConfigError } from '../core/errors.ts'
import type { Serde } from '../core/serde.ts'
import type { Sink, Topic } from '../core/topic.ts'
import { policyOf } from '../topology/error-policy.ts'
import type { Stage } from '../topology/stage.ts'
import type { Topology } from '../topology/topology.ts'
import type { RawRecord } from './record-batch.ts'
import { keySerdeOf } from './setup/stage-layout.ts'

export type Encoder = Pick<Serde<unknown>, 'prepareEncode'>

/** Undefined if there is nothing to wait for. */
export function prepareEncoders(encoders: readonly Encoder[], offline: boolean): Promise<unknown> | undefined {
  const waits = encoders.flatMap((encoder) => encoder.prepareEncode?.(offline) ?? [])
  return waits.length > 0 ? Promise.all(waits) : undefined
}

export function prepareSink({ key, value }: Sink<never>, offline: boolean): Promise<unknown> | undefined {
  return prepareEncoders([key, value], offline)
}

export function prepareRecord(
  serdes: Pick<Topic<unknown>, 'key' | 'value'>,
  { key, value }: Pick<RawRecord, 'key' | 'value'>,
): Promise<unknown> | undefined {
  const forKey = key && serdes.key.prepareDecode?.(key)
  const forValue = value && serdes.value.prepareDecode?.(value)
  return forKey || forValue ? Promise.all([forKey, forValue]) : undefined
}

/** Those of its sinks, and those that place or hold keys for it: in itself, in later stages and in global tables. */
export function encodersOf(stage: Stage, all: readonly Stage[]): Encoder[] {
  const placesIn = (other: Stage): boolean =>
    other === stage
      ? stage.grouped || policyOf(stage, all) === 'hold-key'
      : stage.lookups.some((store) => other.stores.includes(store)) ||
        stage.sinks.some((sink) => sink.internal && other.sources.some(({ topic }) => topic === sink.topic))
  const encoders = [
    ...stage.sinks.flatMap(({ topic }) => [topic.key, topic.value]),
    ...all.filter(placesIn).map(keySerdeOf),
  ]
  return encoders.filter(({ prepareEncode }) => prepareEncode)
}

/** Rejects if a schema that the topology writes is refused. An outage is left for the tasks to wait out. */
export async function checkEncoders({ stages }: Topology): Promise<void> {
  const encoders = stages.flatMap((stage) => encodersOf(stage, stages))
  const outcomes = await Promise.allSettled(encoders.map((encoder) => encoder.prepareEncode?.(false)))
  for (const outcome of outcomes) {
    if (outcome.status === 'rejected' && outcome.reason instanceof ConfigError) throw outcome.reason
  }
}
