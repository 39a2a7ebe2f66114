import { type Command, InvalidArgumentError } from 'commander'

/** Beside 0, and 1 for a command that failed. */
export const EXIT = { badNews: 2, notFound: 3 } as const

export interface SharedOptions {
  readonly app?: string
  readonly json?: boolean
}

/** `example` is what follows the command's name. */
export function command(parent: Command, name: string, description: string, example: string): Command {
  const path = parent.parent ? `${parent.name()} ${name}` : name
  return parent
    .command(name)
    .description(description)
    .addHelpText('after', `\nExample:\n  millrace ${path} ${example}`.trimEnd())
}

export function jsonCommand(...given: Parameters<typeof command>): Command {
  return command(...given).option('--json', 'print JSON')
}

/** One that works on an app's servers, without its code. */
export function appCommand(...given: Parameters<typeof command>): Command {
  return jsonCommand(...given).option('--app <name>', 'needed if the database holds several apps in this namespace')
}

export function changeCommand(...given: Parameters<typeof command>): Command {
  return appCommand(...given).option('--dry-run', 'say what would happen, and change nothing')
}

/** One that can lose or repeat records. */
export function confirmedCommand(...given: Parameters<typeof command>): Command {
  return changeCommand(...given).option('-y, --yes', 'go ahead without asking')
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text.trim())) return Number(text)
  throw new InvalidArgumentError('It must be a whole number, in digits.')
}

export function limitOption(text: string): number {
  if (wholeNumber(text) > 0) return Number(text)
  throw new InvalidArgumentError('It must be at least 1.')
}
