import type { Contender } from './contender.ts'
import { jvmCommand } from './jvm.ts'

export const PARALLEL_CONSUMER: Contender = {
  name: 'parallel-consumer',
  label: 'parallel-consumer',
  processes: 1,
  repartitions: false,
  command: () => jvmCommand('parallel-consumer'),
}
