import type { Spool } from '../../state/mysql/spool.ts'
import type { Problems } from '../instance/problems.ts'
import type { KafkaTransport } from '../kafka/kafka-transport.ts'
import type { PublisherMetrics } from '../metrics/publisher-metrics.ts'
import type { AdvisedRates } from './advised-rates.ts'
import type { PublisherSettings } from './publisher-options.ts'

/** The most records in one transaction. */
export const ROUND_RECORDS = 5000

/** What a publisher's parts share. */
export interface PublisherHost {
  readonly settings: PublisherSettings
  readonly transport: KafkaTransport
  readonly spool: Spool | undefined
  readonly rates: AdvisedRates
  readonly problems: Problems
  readonly metrics: PublisherMetrics
  /** Aborts when the publisher closes. */
  readonly signal: AbortSignal
}
