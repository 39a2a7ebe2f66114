import type { StageOutline, StepOutline } from '../setup/outline.ts'
import { html, type Markup } from './html.ts'

const BOX = { width: 192, height: 58, across: 224, down: 70 }
const HEADING = 22
const NAME_LENGTH = 22

export interface StepFigures {
  readonly perSecond: number
  readonly waiting: number
}

/** Cuts the start, since names share their beginnings. */
function fitted(name: string): string {
  return name.length > NAME_LENGTH ? `…${name.slice(1 - NAME_LENGTH)}` : name
}

function titleOf({ name, kind, target }: StepOutline, { inputs }: StageOutline): [name: string, kind: string] {
  const input = inputs.find(({ step }) => step === name)
  if (input) return [name, input.internal ? 'reads internal topic' : 'reads topic']
  if (target === undefined) return [name, kind]
  return name.endsWith('#write') ? [name.slice(0, -'#write'.length), 'writes internal topic'] : [target, 'writes']
}

/** Each step stands right of all that lead to it. Steps come after their parents. */
function placesOf({ steps }: StageOutline): Map<string, { x: number; y: number }> {
  const columns = new Map<string, number>()
  const filled: number[] = []
  return new Map(
    steps.map(({ name, next }) => {
      const column = columns.get(name) ?? 0
      for (const later of next) columns.set(later, Math.max(columns.get(later) ?? 0, column + 1))
      const row = filled[column] ?? 0
      filled[column] = row + 1
      return [name, { x: 1 + column * BOX.across, y: HEADING + row * BOX.down }]
    }),
  )
}

export function stagePicture(stage: StageOutline, figuresOf: (step: string) => StepFigures): Markup {
  const places = placesOf(stage)
  const placeOf = (name: string): { x: number; y: number } => places.get(name) as { x: number; y: number }
  const width = Math.max(...places.values().map(({ x }) => x)) + BOX.width + 1
  const height = Math.max(...places.values().map(({ y }) => y)) + BOX.down
  const edges = stage.steps.flatMap(({ name, next }) =>
    next.map((later) => {
      const [from, to] = [placeOf(name), placeOf(later)]
      const [x, y, endY] = [from.x + BOX.width, from.y + BOX.height / 2, to.y + BOX.height / 2]
      return html`<path d="M${x} ${y}C${x + 20} ${y} ${to.x - 20} ${endY} ${to.x} ${endY}m-6 -4l6 4l-6 4"/>`
    }),
  )
  const boxes = stage.steps.map((step) => {
    const { x, y } = placeOf(step.name)
    const [name, kind] = titleOf(step, stage)
    const { perSecond, waiting } = figuresOf(step.name)
    const rate = perSecond.toLocaleString('en', { maximumFractionDigits: perSecond < 10 ? 1 : 0 })
    return html`<g transform="translate(${x} ${y})"><title>${name}</title><rect width="${BOX.width}" height="${BOX.height}" rx="6"/>
<text x="8" y="17" font-weight="600">${fitted(name)}</text><text x="8" y="33" class="soft">${kind}</text>
<text x="8" y="49">${rate}/s${waiting > 0 && `, ${waiting.toLocaleString('en')} wait`}</text></g>`
  })
  return html`<svg width="${width}" height="${height}" role="img" aria-label="Stage ${stage.name}"><text y="13" class="soft">Stage ${stage.name}</text>${edges}${boxes}</svg>`
}
