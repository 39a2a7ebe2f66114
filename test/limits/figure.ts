/** One measurement, and what it must stay under. */
export interface Figure {
  readonly what: string
  readonly value: number
  readonly limit: number
  readonly unit: 'ms' | 'MiB'
}

export function passes({ value, limit }: Figure): boolean {
  return value < limit
}

export function describeFigure(figure: Figure): string {
  const { what, value, limit, unit } = figure
  return `${passes(figure) ? 'ok  ' : 'OVER'} ${what}: ${Math.ceil(value)} ${unit} (limit ${limit})`
}
