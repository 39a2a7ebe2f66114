import type { Command } from 'commander'
import { dueText, iso } from '../core/describe-time.ts'
import { encodeUnbounded } from '../core/stored-value.ts'
import { type Sighting, trace } from '../runtime/admin/trace.ts'
import { letterJson, short } from './letter-text.ts'
import { appCommand, EXIT, type SharedOptions } from './shared-options.ts'
import { print, withValue } from './terminal.ts'
import { withApp } from './with-app.ts'

export function addTraceCommand(program: Command): void {
  appCommand(
    program,
    'trace',
    'where an item is: pending, sent, amended or dead-lettered; exits with 3 if nowhere',
    'A001 --key WH-42',
  )
    .argument('<id>', "the item's id, such as an order's")
    .option('--key <key>', 'the key that it was grouped by; without it, whole ledgers are searched')
    .action(async (id: string, options: SharedOptions & { readonly key?: string }) => {
      const { sightings, deadLetters, now } = await withApp(options, async (host) => ({
        ...(await trace(host, id, { key: options.key })),
        now: host.clock.now(),
      }))
      const lines = [
        ...sightings.flatMap((sighting) => sightingLines(sighting, now)),
        ...deadLetters.map(
          ({ id: number, state, step, code, error, failedAt }) =>
            `Dead letter ${number} (${state}), from step ${step} at ${iso(failedAt)}: [${code}] ${short(error).replaceAll('\n', ' ')}`,
        ),
      ]
      const json = `{"sightings":[${sightings.map((each) => (each.state === 'seen' ? JSON.stringify(each) : withValue(each)))}],"deadLetters":[${deadLetters.map(letterJson)}]}`
      const nowhere = `${JSON.stringify(id)} is in no batch, deduplicate step or dead letter. It may be unread or waiting in another step (see "millrace status"), dropped, or past its retention.`
      await print(options.json ? [json] : lines.length > 0 ? lines : [nowhere])
      if (lines.length === 0) process.exitCode = EXIT.notFound
    })
}

function sightingLines(
  { step, key, state, batchId, dueAt = 0, sealedAt, reason, value }: Sighting,
  now: number,
): string[] {
  const sent = `in batch ${batchId}${sealedAt === undefined ? '' : ` at ${iso(sealedAt)} (${reason})`}`
  const what = {
    seen: 'seen',
    cancelled: 'cancelled before it was sent',
    pending: `pending in batch ${batchId}, due at ${iso(dueAt)} (${dueText(dueAt, now)})`,
    sent: `sent ${sent}`,
    amended: `sent ${sent}, and amended since`,
  }[state]
  return [
    `Step ${step}, key ${JSON.stringify(key)}: ${what}`,
    ...(state === 'seen' ? [] : [`  ${encodeUnbounded(value)}`]),
  ]
}
