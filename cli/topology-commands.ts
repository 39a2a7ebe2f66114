import { type Command, Option } from 'commander'
import { DESCRIBE_FORMATS, type DescribeFormat } from '../topology/describe.ts'
import { storesOf } from '../topology/stage.ts'
import type { Topology } from '../topology/topology.ts'
import { loadTopology, TOPOLOGY } from './load-topology.ts'
import { command, jsonCommand, type SharedOptions } from './shared-options.ts'
import { print } from './terminal.ts'

/** The engine is loaded only by the commands that run it, so that the others start sooner. */
export function addTopologyCommands(program: Command): void {
  jsonCommand(program, 'init', 'write a small project into this folder, and overwrite nothing', '').action(
    async (options: SharedOptions) => (await import('./init-command.ts')).initCommand(options),
  )
  command(program, 'run', 'run one instance until SIGINT or SIGTERM; it logs JSON lines', 'topology.ts')
    .argument('<topology>', TOPOLOGY)
    .addHelpText(
      'after',
      '\nIt needs KAFKA_BROKERS, such as kafka:9092, and MYSQL_URL, such as mysql://app:secret@db/streams.',
    )
    .action(async (file: string) => (await import('./run-command.ts')).runCommand(file))
  jsonCommand(
    program,
    'replay',
    "run a file, or a topic's past, through a topology on a virtual clock",
    'topology.ts requests.ndjson --time created_at --compare idle=1m,5m maxWait=15m,1h',
  )
    .argument('<topology>', TOPOLOGY)
    .argument('[file]', 'one record a line, plain or gzipped; - is standard input')
    .option('--from <time>', 'in place of a file, read the topic from this time, or from earliest')
    .option('--to <time>', 'up to this time; now by default')
    .option('--time <field>', "the field that moves the clock; without it, a file's lines arrive at once")
    .option('--key <field>', "the field that holds the record's key")
    .option('--topic <name>', 'the topic to read or stand for, if the topology reads several')
    .option('--compare <settings...>', 'try every combination of these values of idle, maxWait and maxSize')
    .option('--step <name>', 'with --compare, if the topology has several batch steps')
    .action(async (module: string, file: string | undefined, options) =>
      (await import('./replay-command.ts')).replayCommand(module, file, options),
    )
  jsonCommand(program, 'describe', "print a topology's stages, steps and stores", 'topology.ts --format mermaid')
    .argument('<topology>', TOPOLOGY)
    .addOption(new Option('--format <format>').choices(DESCRIBE_FORMATS).default('text').conflicts('json'))
    .action(async (file: string, { format, json }: SharedOptions & { readonly format: DescribeFormat }) => {
      const topology = await loadTopology(file)
      await print([json ? JSON.stringify(asData(topology)) : topology.describe(format).trimEnd()])
    })
}

function asData({ name, stages, deadLetterTopic }: Topology): object {
  const described = stages.map((stage) => ({
    name: stage.name,
    steps: stage.steps.map((step) => ({
      name: step.name,
      kind: step.kind,
      topic: 'topic' in step ? step.topic.name : undefined,
      stores: storesOf(step).map((store) => store.name),
      next: step.next.map((edge) => edge.step.name),
    })),
  }))
  return { name, stages: described, deadLetterTopic }
}
