export type { Bytes } from './core/bytes.ts'
export type { ColumnType } from './core/column.ts'
export { ConfigError, MillraceError, RecordError, StopError, TopologyError, UnavailableError } from './core/errors.ts'
export type { Finding } from './core/finding.ts'
export { type Header, type Headers, header } from './core/headers.ts'
export { bigLong, double, integer, integerKey, long, longKey, uuid } from './core/java-serdes.ts'
export type { Logger } from './core/logger.ts'
export type { Partitioner } from './core/partitioner.ts'
export { bytes, type JsonForm, json, type Serde, string } from './core/serde.ts'
export type { HotKeyOptions } from './core/spreader.ts'
export { type Deletion, type RowOf, type SqlTable, type SqlTableOptions, sqlTable } from './core/sql-table.ts'
export { type Compression, type Sink, type Topic, type TopicOptions, topic } from './core/topic.ts'
export { type Duration, duration, type Retention, type Size, toMs } from './core/units.ts'
export type { Version } from './core/version.ts'
export type { AfterOptions } from './processors/async/after.ts'
export { type Dependency, type DependencyOptions, dependency } from './processors/async/dependency.ts'
export type { Call, MapAsyncOptions } from './processors/async/map-async.ts'
export type { Amendment, Batch, OpenBatch, SealedBatch, SealReason } from './processors/batch/batch-state.ts'
export type { DeduplicateOptions } from './processors/deduplicate.ts'
export type { ContiguousOptions, InOrderOptions } from './processors/in-order/in-order-options.ts'
export type { NewRecord } from './processors/map.ts'
export type { AgeMetric, Metric, RecordedMetric } from './processors/metric.ts'
export type {
  EventTime,
  KeptRecord,
  KeyContext,
  KeyedPunctuator,
  PeriodicPunctuator,
  Processor,
  StreamRecord,
  TaskContext,
} from './processors/processor.ts'
export type { Cell, Entries, Entry, Ledger, LedgerEntry, Load, Range } from './processors/store-views.ts'
export type { SuppressOptions } from './processors/table/suppress.ts'
export { hopping, tumbling } from './processors/window/hopping.ts'
export { session } from './processors/window/session.ts'
export { sliding } from './processors/window/sliding.ts'
export type { Window, Windowed } from './processors/window/window-rows.ts'
export type { Windows } from './processors/window/windows.ts'
export type { Admin } from './runtime/admin/admin.ts'
export type { Advice, TopicAdvice } from './runtime/admin/advisor.ts'
export type { BatchQuery, ListedBatch } from './runtime/admin/batches.ts'
export type { Change, ChangeOptions } from './runtime/admin/change.ts'
export { checkDeploy } from './runtime/admin/check-deploy.ts'
export { type ConnectedAdmin, type ConnectOptions, connectAdmin } from './runtime/admin/connect-admin.ts'
export type { DeadLetterFilter, DeadLetterQuery, RedriveOptions, RedriveOutcome } from './runtime/admin/dead-letters.ts'
export type { PruneOptions } from './runtime/admin/disk.ts'
export type { FoundWindow, WindowQuery } from './runtime/admin/read-windows.ts'
export type { InputBalance, Reconciliation, StepBalance, TimeRange } from './runtime/admin/reconciliation.ts'
export type { RepartitionStageOptions } from './runtime/admin/repartition/repartition.ts'
export type { ResolveOptions } from './runtime/admin/resolve.ts'
export type { Rewind, RewindOptions } from './runtime/admin/rewind-plan.ts'
export type { Sheddable, ShedOptions } from './runtime/admin/shed.ts'
export type { SkipOptions } from './runtime/admin/skip.ts'
export type { StoredItem } from './runtime/admin/state-queries.ts'
export type { AppStatus, BreakerStatus, TaskStatus } from './runtime/admin/status.ts'
export type { PauseOptions, ResumeOptions } from './runtime/admin/steering.ts'
export type { StoreInfo } from './runtime/admin/stores.ts'
export type { Sighting, Trace } from './runtime/admin/trace.ts'
export { type App, createApp } from './runtime/app.ts'
export type { AppOptions } from './runtime/app-options.ts'
export type { BreakerState } from './runtime/calls/breaker.ts'
export { optionsFromEnv } from './runtime/environment.ts'
export type { Health } from './runtime/http/http-server.ts'
export type { Choice, StoppedTask } from './runtime/instance/stops.ts'
export type { KafkaOptions, KafkaSasl } from './runtime/kafka/kafka-options.ts'
export {
  createPublisher,
  type Publisher,
  type TopicPublisher,
  type Transaction,
} from './runtime/publisher/publisher.ts'
export type { PublisherOptions, SendOptions } from './runtime/publisher/publisher-options.ts'
export type { RegistrySerdeOptions } from './runtime/registry/registry-serde.ts'
export { type SchemaRegistry, type SchemaRegistryOptions, schemaRegistry } from './runtime/registry/schema-registry.ts'
export type { StartPosition } from './runtime/setup/start-position.ts'
export type { BusyKey } from './runtime/task/traffic-reports.ts'
export type { RecordedChange, TablePart } from './state/backend.ts'
export type { DeadLetter, LetterState } from './state/dead-letter.ts'
export type { MysqlOptions } from './state/mysql/mysql-options.ts'
export type { AnyStore } from './state/stores.ts'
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
  upgraded,
  type WindowStore,
  windowStore,
} from './state/stores.ts'
export type { TaskId } from './state/task-id.ts'
export type { Builder, SourceOptions, TableOptions } from './topology/builder.ts'
export type { RepartitionOptions } from './topology/callbacks.ts'
export type { DescribeFormat } from './topology/describe.ts'
export type {
  BatchStepOptions,
  GlobalTable,
  GroupedStream,
  GroupedTable,
  OutletHandlers,
  SessionStream,
  SpreadStream,
  Stream,
  StreamJoinOptions,
  Table,
  TableJoinOptions,
  WindowedStream,
  WindowedTable,
  WindowOptions,
} from './topology/handles.ts'
export type { ErrorPolicy, Priority } from './topology/step.ts'
export { type Topology, type TopologyOptions, topology } from './topology/topology.ts'
