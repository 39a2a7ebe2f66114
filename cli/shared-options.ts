import { InvalidArgumentError, Option } from 'commander'

export interface SharedOptions {
  readonly app?: string
  readonly json?: boolean
}

export function appOption(): Option {
  return new Option('--app <name>', 'needed if the database holds several apps in this namespace')
}

export function jsonOption(): Option {
  return new Option('--json', 'print JSON')
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text.trim())) return Number(text)
  throw new InvalidArgumentError('It must be a whole number, in digits.')
}
