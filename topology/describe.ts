import { type Stage, sinksOf, storesOf } from './stage.ts'
import type { Step } from './step.ts'

export const DESCRIBE_FORMATS = ['text', 'mermaid'] as const
export type DescribeFormat = (typeof DESCRIBE_FORMATS)[number]

interface Described {
  readonly name: string
  readonly stages: readonly Stage[]
  readonly deadLetterTopic: string | undefined
}

export function describe(topology: Described, format: DescribeFormat): string {
  return `${(format === 'mermaid' ? asMermaid(topology) : asText(topology)).join('\n')}\n`
}

function title(step: Step): string {
  if (step.role === 'source' || step.role === 'sink') {
    return `${step.role === 'source' ? 'read' : 'write'} ${step.internal ? 'internal ' : ''}topic ${step.topic.name}`
  }
  return step.role === 'table' ? `write table ${step.table.fullName}` : step.kind
}

function details(step: Step): string[] {
  if (step.role === 'queue') return [step.kind === 'after' ? `follows: ${step.leader}` : `calls: ${step.via.name}`]
  if (step.role === 'source' && step.priority && step.priority !== 'normal') return [`priority: ${step.priority}`]
  if (step.role !== 'processor') return []
  const { keyed = {}, periodic = {} } = step.processor.punctuators ?? {}
  const lists = {
    stores: storesOf(step).map(({ name, kind }) => `${name} (${kind})`),
    punctuators: [...Object.keys(keyed), ...Object.keys(periodic)],
    writes: sinksOf(step).map(({ topic }) => topic.name),
  }
  return Object.entries(lists).flatMap(([label, items]) => (items.length > 0 ? `${label}: ${items.join(', ')}` : []))
}

function asText({ name, stages, deadLetterTopic }: Described): string[] {
  const lines = [`Topology ${name}`]
  for (const stage of stages) {
    lines.push(`  Stage ${stage.name}`)
    for (const step of stage.steps) {
      const next = step.next.map((edge) => (edge.outlet ? `${edge.step.name} (${edge.outlet})` : edge.step.name))
      lines.push(`    ${step.name}: ${title(step)}${next.length > 0 ? ` -> ${next.join(', ')}` : ''}`)
      for (const detail of details(step)) lines.push(`      ${detail}`)
    }
  }
  if (deadLetterTopic) lines.push(`  Dead letters are copied to topic ${deadLetterTopic}`)
  return lines
}

function asMermaid({ stages }: Described): string[] {
  const steps = stages.flatMap((stage) => stage.steps)
  const id = (step: Step): string => `s${steps.indexOf(step)}`
  const lines = ['flowchart TD']
  stages.forEach((stage, at) => {
    lines.push(`  subgraph stage${at}["stage ${stage.name}"]`)
    for (const step of stage.steps) {
      const label = [
        storesOf(step).length > 0 || step.role === 'processor' ? `${step.kind} ${step.name}` : title(step),
        ...details(step),
      ].join('<br>')
      lines.push(
        `    ${id(step)}${['source', 'sink', 'table'].includes(step.role) ? `(["${label}"])` : `["${label}"]`}`,
      )
    }
    lines.push('  end')
  })
  for (const step of steps) {
    for (const edge of step.next) lines.push(`  ${id(step)} -->${edge.outlet && `|"${edge.outlet}"|`} ${id(edge.step)}`)
    const reader =
      step.role === 'sink' &&
      steps.find(
        (other) => other.role === 'source' && other.name === step.topic.name && other.internal === step.internal,
      )
    if (reader) lines.push(`  ${id(step)} -.-> ${id(reader)}`)
  }
  return lines
}
