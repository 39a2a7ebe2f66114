import { describe } from 'vitest'
import { kafkaWorld } from '../support/kafka-world.ts'
import { kafkaBrokers } from '../support/services.ts'
import { transportContract } from '../support/transport-contract.ts'

describe.skipIf(!kafkaBrokers)('the transport contract', () => transportContract(() => kafkaWorld(kafkaBrokers!)))
