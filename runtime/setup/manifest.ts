import { hash } from 'node:crypto'
import { TopologyError } from '../../core/errors.ts'
import type { Stage } from '../../topology/stage.ts'
import { TOPIC_TABLES } from '../../topology/step.ts'
import type { Topology } from '../../topology/topology.ts'

export const MANIFESTS = 'manifests'
/** How many releases back a rollback is recognised. */
const HISTORY = 20

/** What stored state and running instances depend on. */
export interface Manifest {
  readonly facts: readonly string[]
  /** The number of steps of each kind in each stage. Steps without state have no other identity. */
  readonly steps: Readonly<Record<string, Readonly<Record<string, number>>>>
}

function factsOf({ name, sources, sinks, tables, stores, deadlines, processors }: Stage): string[] {
  const facts = [
    ...sources.map(({ topic }) => `reads ${topic.name}`),
    ...sinks.map(({ topic }) => `writes ${topic.name}`),
    ...tables.map(({ table }) => `writes table ${table.fullName}`),
    // A table's step has no state but its store, and no name of the user's.
    ...processors.filter(({ kind }) => !TOPIC_TABLES.includes(kind)).map((step) => `runs ${step.name}`),
    ...stores.map((store) => `keeps ${store.kind} store ${store.name}`),
    ...deadlines.map((punctuator) => `has keyed punctuator ${punctuator}`),
  ]
  return facts.map((fact) => `stage ${name} ${fact}`)
}

export function manifestOf({ stages }: Topology): Manifest {
  const count = ({ steps }: Stage): Record<string, number> => {
    const kinds = Map.groupBy(
      steps
        .filter(({ role }) => role === 'operator')
        .map(({ kind }) => kind)
        .sort(),
      String,
    )
    return Object.fromEntries([...kinds].map(([kind, same]) => [kind, same.length]))
  }
  return {
    facts: [...new Set(stages.flatMap(factsOf))].sort(),
    steps: Object.fromEntries(stages.map((stage) => [stage.name, count(stage)])),
  }
}

/** A record that passed one stage under the old layout and the next under the new would miss the step, or meet it twice. */
function movedSteps(old: Manifest, next: Manifest): string[] {
  const changes = Object.keys(old.steps).flatMap((stage) =>
    Object.keys({ ...old.steps[stage], ...next.steps[stage] }).map((kind) => ({
      stage,
      kind,
      by: (next.steps[stage]?.[kind] ?? 0) - (old.steps[stage][kind] ?? 0),
    })),
  )
  return changes.flatMap((from) => {
    const to = from.by < 0 && changes.find(({ kind, by }) => kind === from.kind && by > 0)
    return to ? `~ a ${from.kind} step moves from stage ${from.stage} to stage ${to.stage}` : []
  })
}

/** What `next` lacks, moves and adds, a line each. */
export function differences(current: Manifest, next: Manifest): { harms: string[]; added: string[] } {
  const only = (sign: string, { facts }: Manifest, other: Manifest): string[] =>
    facts.filter((fact) => !other.facts.includes(fact)).map((fact) => `${sign} ${fact}`)
  return { harms: [...only('-', current, next), ...movedSteps(current, next)], added: only('+', next, current) }
}

/** The manifest of the same topology once these steps, stores and punctuators have new names. */
export function withNames({ facts, steps }: Manifest, names: ReadonlyMap<string, string>): Manifest {
  const rename = (fact: string): string =>
    fact.replace(/(?<= (runs|store|punctuator) )\S+$/, (name) => names.get(name) ?? name)
  return { facts: facts.map(rename).sort(), steps }
}

/**
 * Returns the history with `next` as its newest. Additions and rollbacks pass. Anything else throws, unless `accepted`
 * is the code that the error gave for it.
 */
export function admit(history: readonly Manifest[] = [], next: Manifest, accepted: string | undefined): Manifest[] {
  const others = history.filter((manifest) => JSON.stringify(manifest) !== JSON.stringify(next))
  const current = history.at(-1)
  if (!current || others.length < history.length) return [...others, next]
  const { harms, added } = differences(current, next)
  if (harms.length === 0) return [...history, next].slice(-HISTORY)
  const code = hash('sha256', JSON.stringify([current, next])).slice(0, 12)
  if (accepted === code) return [next]
  throw new TopologyError(
    'TOPOLOGY_CHANGED',
    'The topology differs from the one this app last ran, in a way that could strand state or records:\n' +
      `${[...harms, ...added].map((line) => `  ${line}\n`).join('')}` +
      'A stage is named for its first source, so declare a new source after the others. ' +
      'For a separate deployment, set MILLRACE_NAMESPACE. If the change is meant, let the old app catch up and flush, ' +
      `stop every instance, then start with MILLRACE_ACCEPT_CHANGE=${code} (the "acceptChange" option).`,
  )
}
