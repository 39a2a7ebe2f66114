// Measures takeover time, the time of commands, event-loop delay and resident memory on real servers, and fails if one is over its limit. It needs Linux.

import { Argument, Command, Option } from 'commander'
import { startServers } from '../../bench/servers.ts'
import { messageOf } from '../../core/errors.ts'
import { positive } from '../support/positive.ts'
import { eventLoop } from './event-loop.ts'
import { describeFigure, type Figure, passes } from './figure.ts'
import { backlog, openBatches, outage, type Profile } from './memory.ts'
import { loadOrders, type OrderTopic } from './orders.ts'
import { reads } from './reads.ts'
import { takeover } from './takeover.ts'

/** In the order in which they run. The outage is last, since it breaks this script's own connections too. */
const NAMES = [
  'takeover-small',
  'takeover-large',
  'reads',
  'reads-wide',
  'event-loop',
  'open-batches',
  'backlog',
  'outage',
] as const
const SETTINGS = ['default', 'small']
const BACKLOG_WAREHOUSES = 2000

const program = new Command('limits')
  .addArgument(new Argument('[scenarios...]', 'all by default').choices(NAMES))
  .option('--scale <factor>', 'multiplies every count, and the length of the outage', positive, 1)
  .option('--rounds <count>', 'how many times each stop is timed', positive, 3)
  .addOption(new Option('--settings <names...>', 'for the memory scenarios').choices(SETTINGS).default(SETTINGS))
  .addHelpText(
    'after',
    '\nMILLRACE_MEMORY and NODE_OPTIONS replace the small settings. They never reach the default ones.',
  )
  .parse()
const { scale, rounds, settings } = program.opts()
const scaled = (count: number): number => Math.ceil(count * scale)

const small = {
  MALLOC_MMAP_THRESHOLD_: '131072',
  MALLOC_ARENA_MAX: '2',
  MILLRACE_MEMORY: process.env.MILLRACE_MEMORY || '96MiB',
  NODE_OPTIONS: process.env.NODE_OPTIONS || '--max-old-space-size=256 --max-semi-space-size=16',
}
const profiles: Profile[] = [
  { name: 'default', env: {}, limitMib: 768 },
  { name: 'small', env: small, limitMib: 512 },
].filter(({ name }) => settings.includes(name))

// Lets the exit hooks end the instances.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))

console.log(
  `Scale ${scale}. Small settings: MILLRACE_MEMORY=${small.MILLRACE_MEMORY} NODE_OPTIONS=${small.NODE_OPTIONS}`,
)
const servers = await startServers()
servers.broker.on('error', () => {})

let loadedBacklog: OrderTopic | undefined
async function sharedBacklog(): Promise<OrderTopic> {
  loadedBacklog ??= await loadOrders(servers, 'backlog', scaled(10_000_000), scaled(BACKLOG_WAREHOUSES))
  return loadedBacklog
}

const scenarios: Record<(typeof NAMES)[number], () => Promise<AsyncIterable<Figure>>> = {
  'takeover-small': async () => takeover(servers, scaled(10_000), rounds),
  'takeover-large': async () => takeover(servers, scaled(5_000_000), rounds),
  reads: async () => reads(servers, await loadOrders(servers, 'reads', scaled(5e6), scaled(200)), '5 million orders'),
  'reads-wide': async () =>
    reads(
      servers,
      await loadOrders(servers, 'wide', scaled(1e6), scaled(1e6), 100),
      'a million keys on 100 partitions',
    ),
  'event-loop': async () =>
    eventLoop(servers, await loadOrders(servers, 'embedded', scaled(1e6), scaled(BACKLOG_WAREHOUSES))),
  'open-batches': async () =>
    openBatches(servers, profiles, await loadOrders(servers, 'open', scaled(1e6), scaled(1e6))),
  backlog: async () => backlog(servers, profiles, await sharedBacklog()),
  outage: async () => outage(servers, profiles, await sharedBacklog(), scaled(300_000)),
}

for (const name of NAMES.filter((each) => program.args.length === 0 || program.args.includes(each))) {
  const startedAt = performance.now()
  try {
    for await (const figure of await scenarios[name]()) {
      console.log(describeFigure(figure))
      if (!passes(figure)) process.exitCode = 1
    }
  } catch (error) {
    console.log(`FAIL ${name}: ${messageOf(error)}`)
    process.exitCode = 1
  }
  console.log(`     ${name} took ${Math.round((performance.now() - startedAt) / 1000)} s`)
}
await servers.stop()
