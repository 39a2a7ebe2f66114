#!/usr/bin/env node
import { createRequire } from 'node:module'
import { inspect } from 'node:util'
import { Command } from 'commander'
import { addBatchCommands } from './batch-commands.ts'
import { addDeadLetterCommands } from './dead-letters-command.ts'
import { addDeployCommands } from './deploy-commands.ts'
import { addDiskCommands } from './disk-commands.ts'
import { addKeysCommand } from './keys-command.ts'
import { addReconcileCommand } from './reconcile-command.ts'
import { addResolveCommand } from './resolve-command.ts'
import { addRewindCommand } from './rewind-command.ts'
import { EXIT } from './shared-options.ts'
import { addShedCommand } from './shed-command.ts'
import { addStateCommands } from './state-commands.ts'
import { addStatusCommands } from './status-commands.ts'
import { addSteeringCommands } from './steering-commands.ts'
import { report } from './terminal.ts'
import { addTopologyCommands } from './topology-commands.ts'
import { addTraceCommand } from './trace-command.ts'

const { description, version } = createRequire(import.meta.url)('millrace/package.json')

const GROUPS = {
  'Run a topology:': [addTopologyCommands],
  'Look:': [addStatusCommands, addTraceCommand, addKeysCommand, addReconcileCommand],
  'Batches and state:': [addBatchCommands, addStateCommands, addDeadLetterCommands],
  'Stop, start and unblock:': [addSteeringCommands, addShedCommand, addResolveCommand, addRewindCommand],
  'Deploy and maintain:': [addDeployCommands, addDiskCommands],
}

const program = new Command('millrace').description(description).version(version)
for (const [heading, adders] of Object.entries(GROUPS)) {
  program.commandsGroup(heading)
  for (const add of adders) add(program)
}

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
  process.exitCode = code === 'EPIPE' ? 0 : /^NO_SUCH_/.test(code) ? EXIT.notFound : 1
}
// The topology's module may hold timers or sockets of its own.
process.stdout.write('', () => process.stderr.write('', () => process.exit()))
