export { ConfigError, MillraceError, RecordError, StopError, TopologyError, UnavailableError } from './core/errors.ts'
export type { Header, Headers } from './core/headers.ts'
export type { Logger } from './core/logger.ts'
export type { Partitioner } from './core/partitioner.ts'
export { bytes, json, type Serde, string } from './core/serde.ts'
export { type Compression, type Sink, type Topic, type TopicOptions, topic } from './core/topic.ts'
export { type Duration, duration, type Retention, type Size, toMs } from './core/units.ts'
export type { Amendment, Batch, OpenBatch, SealedBatch, SealReason } from './processors/batch/batch-state.ts'
export type { AgeMetric, Metric, RecordedMetric } from './processors/metric.ts'
export type {
  KeyContext,
  KeyedPunctuator,
  PeriodicPunctuator,
  Processor,
  StreamRecord,
  TaskContext,
} from './processors/processor.ts'
export type { Cell, Entries, Ledger, LedgerEntry, Load } from './processors/store-views.ts'
export type { Admin } from './runtime/admin.ts'
export { type App, createApp } from './runtime/app.ts'
export type { AppOptions } from './runtime/app-options.ts'
export { optionsFromEnv } from './runtime/environment.ts'
export type { Health } from './runtime/http/http-server.ts'
export type { KafkaOptions, KafkaSasl } from './runtime/kafka/kafka-options.ts'
export type { StartPosition } from './runtime/setup/start-position.ts'
export type { DeadLetter } from './state/backend.ts'
export type { MysqlOptions } from './state/mysql/mysql-options.ts'
export {
  type LedgerStore,
  ledgerStore,
  type MapStore,
  mapStore,
  type Store,
  type StoreOptions,
  store,
  type TaskStore,
  taskStore,
} from './state/stores.ts'
export type { BatchStepOptions, GroupedStream, OutletHandlers, Stream } from './topology/stream.ts'
export { type Builder, type SourceOptions, type Topology, type TopologyOptions, topology } from './topology/topology.ts'
