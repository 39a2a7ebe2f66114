import { type Command, Option } from 'commander'
import { PARTITIONERS } from '../core/partitioner.ts'
import type { RepartitionStageOptions } from '../runtime/admin/repartition/repartition.ts'
import { mysqlFromEnv } from '../runtime/server-variables.ts'
import { loadTopology, TOPOLOGY } from './load-topology.ts'
import { type ChangeFlags, runChange } from './run-change.ts'
import { confirmedCommand, EXIT, jsonCommand, wholeNumber } from './shared-options.ts'
import { print } from './terminal.ts'

export function addDeployCommands(program: Command): void {
  jsonCommand(program, 'check', 'rehearse a deploy, changing nothing; exits with 2 if it is not safe', 'topology.ts')
    .argument('<topology>', TOPOLOGY)
    .action(check)
  jsonCommand(program, 'migrate', "bring Millrace's tables and views up to date", '--print > millrace.sql')
    .option('--dry-run', 'say what would happen, and change nothing')
    .addOption(new Option('--print', 'print the SQL instead, without connecting').conflicts('dryRun'))
    .action(migrateCommand)
  confirmedCommand(
    program,
    'repartition',
    'move a grouped stage to more partitions, while the app is stopped',
    '--to 12',
  )
    .requiredOption('--to <count>', 'the new number of partitions', wholeNumber)
    .option('--stage <name>', 'needed if several stages are grouped')
    .addOption(new Option('--partitioner <name>', 'needed if the stage has not learnt it yet').choices(PARTITIONERS))
    .option('--topology <module>', 'needed if its keys have a serde of your own')
    .option('--resend', 'after a restore: go on from what MySQL holds')
    .action(({ to, stage, partitioner, resend, ...flags }: ChangeFlags & RepartitionStageOptions) =>
      runChange({ ...flags, kafka: true, confirms: true }, async (host, options) =>
        (await import('../runtime/admin/repartition/repartition.ts')).repartition(host, {
          ...options,
          to,
          stage,
          partitioner,
          resend,
        }),
      ),
    )
}

async function check(file: string, { json }: ChangeFlags): Promise<void> {
  const { checkDeploy } = await import('../runtime/admin/check-deploy.ts')
  const { optionsFromEnv } = await import('../runtime/environment.ts')
  const findings = await checkDeploy(await loadTopology(file), optionsFromEnv())
  const safe = findings.every(({ level }) => level !== 'fail')
  const lines = findings.map(
    ({ level, subject, message }) => `${level.padEnd(6)}${subject}: ${message.replaceAll('\n', '\n'.padEnd(9))}`,
  )
  await print(
    json
      ? [JSON.stringify({ safe, findings })]
      : [...lines, safe ? 'It is safe to deploy.' : 'It is not safe to deploy.'],
  )
  if (!safe) process.exitCode = EXIT.badNews
}

async function migrateCommand({
  json,
  dryRun = false,
  print: prints,
}: ChangeFlags & { readonly print?: boolean }): Promise<void> {
  if (prints) {
    const statements = (await import('../state/mysql/schema.ts')).migrationScript()
    return print(json ? [JSON.stringify(statements)] : statements.map((statement) => `${statement};\n`))
  }
  const { migrate } = await import('../state/mysql/inspect-mysql.ts')
  const { stored, needed } = await migrate(mysqlFromEnv().mysql, dryRun)
  const text =
    stored === needed
      ? `The schema is at version ${needed} already.`
      : `The schema ${dryRun ? 'would go' : 'has gone'} from version ${stored} to ${needed}.`
  return print([json ? JSON.stringify({ from: stored, to: needed, dryRun }) : text])
}
