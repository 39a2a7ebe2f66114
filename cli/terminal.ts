import { spanText } from '../core/describe-time.ts'
import { printable } from '../core/printable.ts'
import { encodeUnbounded } from '../core/stored-value.ts'

export function report(text: string): void {
  process.stderr.write(`${printable(text)}\n`)
}

/** Resolves once standard output has taken the lines. */
export function print(lines: readonly string[]): Promise<void> {
  const text = printable(lines.map((line) => `${line}\n`).join(''))
  return new Promise((resolve, reject) => process.stdout.write(text, (error) => (error ? reject(error) : resolve())))
}

/** Columns of numbers are aligned to the right. */
export function columns(rows: readonly (readonly (string | number)[])[]): string[] {
  const texts = rows.map((row) => row.map((cell) => printable(String(cell)).replaceAll('\n', ' ')))
  const widths = texts[0].map((_, at) => texts.reduce((most, row) => Math.max(most, row[at].length), 0))
  const pad = (text: string, at: number): string =>
    typeof rows[1]?.[at] === 'number' ? text.padStart(widths[at]) : text.padEnd(widths[at])
  return texts.map((row) => row.map(pad).join('  ').trimEnd())
}

/** Once a second, reports on standard error the last thing that `work` has said. Quick work so reports nothing. */
export async function withProgress<T>(work: (onProgress: (text: string) => void) => Promise<T>): Promise<T> {
  const began = performance.now()
  let latest: string | undefined
  const timer = setInterval(() => {
    if (latest !== undefined) report(`[${spanText(performance.now() - began)}] ${latest}`)
  }, 1000)
  try {
    return await work((text) => {
      latest = text || undefined
    })
  } finally {
    clearInterval(timer)
  }
}

/** Later lines of a field are indented, so that none can pass for another field. */
export function fields(pairs: readonly (readonly [name: string, value: unknown])[]): string[] {
  const given = pairs.filter(([, value]) => value !== undefined)
  return given.map(([name, value]) => name.padEnd(11) + String(value).replaceAll('\n', '\n'.padEnd(12)))
}

/** As JSON where that is exact, and otherwise as the text that a store holds, under another name. */
export function withValue<T extends { readonly value?: unknown }>({ value, ...rest }: T): string {
  const text = encodeUnbounded(value)
  const head = JSON.stringify(rest).slice(0, -1)
  return `${head}${head.length > 1 ? ',' : ''}${text.startsWith('~') ? `"encoded":${JSON.stringify(text)}` : `"value":${text}`}}`
}
