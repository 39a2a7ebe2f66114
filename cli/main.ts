#!/usr/bin/env node
import { inspect } from 'node:util'
import { Argument, Command, Option } from 'commander'
import { CHOICES } from '../runtime/instance/stops.ts'
import { DESCRIBE_FORMATS } from '../topology/describe.ts'
import { addDeadLetterCommands } from './dead-letters-command.ts'
import { addKeysCommand } from './keys-command.ts'
import { loadTopology } from './load-topology.ts'
import { addReconcileCommand } from './reconcile-command.ts'
import { replayCommand } from './replay-command.ts'
import { resolveCommand } from './resolve-command.ts'
import { addRewindCommand } from './rewind-command.ts'
import { runCommand } from './run-command.ts'
import { appOption } from './shared-options.ts'
import { addShedCommand } from './shed-command.ts'
import { report } from './terminal.ts'

const TOPOLOGY = 'a module whose default export is a topology'

const program = new Command('millrace').description('Kafka Streams for TypeScript, with state in MySQL')

program
  .command('run')
  .description('run one instance until SIGINT or SIGTERM')
  .argument('<topology>', TOPOLOGY)
  .addHelpText(
    'after',
    '\nExample:\n  KAFKA_BROKERS=kafka:9092 MYSQL_URL=mysql://app:secret@db/streams millrace run topology.ts',
  )
  .action(runCommand)

program
  .command('replay')
  .description('run a file of JSON lines through a topology on a virtual clock, with no servers')
  .argument('<topology>', TOPOLOGY)
  .argument('<file>', 'one record a line, plain or gzipped; - is standard input')
  .option('--time <field>', 'the field that moves the clock; without it, all lines arrive at once')
  .option('--key <field>', "the field that holds the record's key")
  .option('--topic <name>', 'the topic that the file stands for, if the topology reads several')
  .addHelpText('after', '\nExample:\n  millrace replay topology.ts requests.ndjson --time created_at')
  .action(replayCommand)

program
  .command('describe')
  .description("print a topology's stages, steps and stores")
  .argument('<topology>', TOPOLOGY)
  .addOption(new Option('--format <format>').choices(DESCRIBE_FORMATS).default('text'))
  .addHelpText('after', '\nExample:\n  millrace describe topology.ts --format mermaid')
  .action(async (file, { format }) => void process.stdout.write((await loadTopology(file)).describe(format)))

program
  .command('resolve')
  .description('list the tasks that wait for a decision, or make one')
  .addArgument(new Argument('[choice]', 'the way out that the stop names').choices(CHOICES))
  .option('--task <names...>', 'only these tasks, each as stage/partition')
  .addOption(appOption())
  .option('--dry-run', 'show what would be decided')
  .addHelpText('after', '\nExample:\n  millrace resolve resend --task by-warehouse/3')
  .action(resolveCommand)

addDeadLetterCommands(program)
addReconcileCommand(program)
addRewindCommand(program)
addShedCommand(program)
addKeysCommand(program)

// A reader that has gone is reported by the write that meets it.
process.stdout.on('error', () => {})
try {
  await program.parseAsync()
} catch (error) {
  const { code, name, message } = Object(error)
  // By name, since the topology may have loaded another copy of Millrace. Other errors need their stack.
  const ours = /^(Config|Topology|Record|Stop|Unavailable|Fenced)Error$/.test(name)
  if (code !== 'EPIPE')
    report(ours ? `millrace: ${message} [${code}]` : `millrace: ${Object(error).stack ?? inspect(error)}`)
  process.exitCode = code === 'EPIPE' ? 0 : 1
}
// The topology's module may hold timers or sockets of its own.
process.stdout.write('', () => process.stderr.write('', () => process.exit()))
