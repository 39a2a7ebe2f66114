import type { Contender } from './contender.ts'
import { jvmCommand } from './jvm.ts'

/** `large` is `RocksSettings.java`. */
export const ROCKSDB_SETTINGS = ['large', 'default'] as const
export type RocksDbSetting = (typeof ROCKSDB_SETTINGS)[number]

export function kafkaStreams(threads: number, commitMs: number, rocksDb: RocksDbSetting): Contender {
  return {
    name: 'kafka-streams',
    label: `kafka-streams x${threads} ${commitMs}ms ${rocksDb}`,
    processes: 1,
    repartitions: true,
    command: (job) => jvmCommand('kafka-streams', job, threads, commitMs, rocksDb),
  }
}
