/** Control characters but the line feed, and the marks that reorder text. */
const ACTIVE = /[^\P{Cc}\n]|[\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu

/** Keeps a record's text from acting on the terminal. Inside a JSON string, the escapes mean the same text. */
export function printable(text: string): string {
  return text.replace(ACTIVE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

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
