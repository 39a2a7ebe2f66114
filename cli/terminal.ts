import { printable } from '../core/printable.ts'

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
