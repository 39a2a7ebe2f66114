import { ConfigError } from '../../core/errors.ts'
import { checkOptions, identifier } from '../../core/options.ts'
import type { Catalog, Retained } from '../../state/backend.ts'
import { UNRESOLVED } from '../../state/dead-letter.ts'
import { recordsName } from '../../state/stores.ts'
import { deadlinesName } from '../../topology/step.ts'
import { raiseLayoutNumber } from '../setup/layout-number.ts'
import { MANIFESTS, type Manifest, withNames } from '../setup/manifest.ts'
import { readCatalog, type StageOutline, type StepOutline, saveOutline } from '../setup/outline.ts'
import { changeSetting } from '../setup/settings.ts'
import { type AdminHost, kafkaOf } from './admin-host.ts'
import { type Change, type ChangeOptions, change, changeShape } from './change.ts'
import { inputPartitions } from './input-partitions.ts'
import { pick, stepsOf } from './locate.ts'
import { sumOf } from './reconciliation.ts'
import { checkStopped, StoppedApp } from './stopped-app.ts'
import { listStores } from './stores.ts'

const STEP_COUNT = /^(in|passed|dropped|dead-lettered|waiting|parked|redriven|timed-out) (\S+)/

/** What the DSL adds to a step's name to name an internal topic. */
const TOPIC_SUFFIX = /^-((left-|right-)?by-key|requests)$/

function refuse(message: string): never {
  throw new ConfigError('BAD_STATE_CHANGE', message)
}

async function whileStopped(host: AdminHost, work: (held: StoppedApp) => Promise<void>, words?: string): Promise<void> {
  const inputs = await inputPartitions(kafkaOf(host), host.outline)
  const held = await StoppedApp.claim(host, inputs, {
    finishes: ({ progress }) => words !== undefined && progress.unfinished === words,
  })
  await raiseLayoutNumber(host.backend)
  await work(held)
  await raiseLayoutNumber(host.backend)
  await held.commit()
  await held.release()
}

export async function dropState(host: AdminHost, names: readonly string[], options: ChangeOptions): Promise<Change> {
  checkOptions('dropState()', changeShape, options)
  const stores = await listStores(host)
  for (const name of names) {
    if (pick(stores, 'store', name).stage === undefined) continue
    refuse(`The topology still uses "${name}". Deploy one without it first, or clear all state with "millrace rewind".`)
  }
  if (!options.dryRun) await checkStopped(host)
  const statement = names.map((name) => `Removes all that is stored under "${name}", for good.`)
  return change(host, 'state drop', statement, options, () =>
    whileStopped(host, async () => {
      for (const name of names) {
        host.onProgress?.(`Removing ${name}`)
        await host.backend.dropStore(name)
      }
    }),
  )
}

/** A `process` step's stores are named apart from it, and so are the tables that a join reads. */
function isNamedFor({ kind, name }: StepOutline, store: string): boolean {
  return kind !== 'process' && (kind.endsWith('ForeignKey') ? store === name : store.startsWith(name))
}

/** The stored names that change with a store's or a step's. */
async function newNames(host: AdminHost, from: string, to: string): Promise<Map<string, string>> {
  const step = stepsOf(host).find(
    ({ name, stores, punctuators }) => name === from && stores.length + punctuators.length > 0,
  )
  const topic = stepsOf(host).find(
    ({ name, kind }) => kind === 'groupBy' && name.startsWith(from) && TOPIC_SUFFIX.test(name.slice(from.length)),
  )
  if (topic || step?.kind === 'subscribe')
    refuse(`An internal topic is named for "${from}", and Kafka cannot rename one.`)
  const derived = step ? step.stores.filter((name) => isNamedFor(step, name)) : []
  const stores = await listStores(host)
  const own = step ? stores.filter(({ name }) => name === from) : [pick(stores, 'store or step', from)]
  const owner = stepsOf(host).find((each) => !step && each.stores.includes(from) && isNamedFor(each, from))
  if (owner || (!step && own[0].kind === 'deadlines')) refuse(`"${from}" is named for its step. Rename the step.`)
  const names = [
    ...derived,
    ...own.flatMap(({ name, kind }) => (kind === 'queue' ? [name, recordsName(name)] : name)),
    ...(step?.punctuators.map((punctuator) => deadlinesName(from, punctuator)) ?? []),
  ]
  return new Map(names.map((name) => [name, to + name.slice(from.length)]))
}

function renamedOutline(
  outline: readonly StageOutline[],
  store: (name: string) => string,
  step: (name: string) => string,
): StageOutline[] {
  return outline.map((stage) => ({
    ...stage,
    stores: stage.stores.map((each) => ({ ...each, name: store(each.name) })),
    steps: stage.steps.map(({ name, stores, next, waiting, ...rest }) => ({
      ...rest,
      name: step(name),
      stores: stores.map(store),
      next: next.map(step),
      waiting: waiting && { ...waiting, store: store(waiting.store) },
    })),
  }))
}

function renamedCatalog(
  { rows, deadlines, expiring, ledgers, ...rest }: Catalog,
  store: (name: string) => string,
): Catalog {
  const retained = (each: Retained): Retained => ({ ...each, name: store(each.name) })
  return {
    ...rest,
    rows: rows.map(store),
    deadlines: deadlines.map(store),
    expiring: expiring.map(retained),
    ledgers: ledgers.map(retained),
  }
}

export async function renameState(host: AdminHost, from: string, to: string, options: ChangeOptions): Promise<Change> {
  const { app, backend, outline } = host
  checkOptions('renameState()', changeShape.extend({ to: identifier }), { ...options, to })
  const names = await newNames(host, from, to)
  const steps = stepsOf(host).map(({ name }) => name)
  const stored = (await backend.readNames()).map(({ name }) => name)
  // A rename that was cut off has moved the stores, all at once, and not yet the rest.
  const moved = ![...names.keys()].some((name) => stored.includes(name))
  const taken = [...names.values()].find((name) => !moved && stored.includes(name))
  if (taken) refuse(`There is state under "${taken}" already. Drop it first.`)
  const isStep = steps.includes(from)
  if (isStep && steps.includes(to)) refuse(`The topology has a step named "${to}" already.`)
  const letters = isStep
    ? sumOf(Object.values(await backend.deadLetters.count({ states: [...UNRESOLVED, 'parked'] })))
    : 0
  if (letters > 0) refuse(`Dead letters name their steps. Redrive or discard the ${letters} that are unresolved first.`)
  if (!options.dryRun) await checkStopped(host)

  const store = (name: string): string => names.get(name) ?? name
  const step = (name: string): string => (name === from ? to : name)
  const words = `state rename ${from} ${to}`
  const statement = [
    ...[...names].map(([before, after]) => `Renames "${before}" to "${after}".`),
    'From then on, only code with the new name starts. To roll back, rename it back.',
  ]
  return change(host, 'state rename', statement, options, () =>
    whileStopped(
      host,
      async (held) => {
        await held.mark(words)
        await changeSetting<Manifest[]>(backend, MANIFESTS, (history = []) =>
          history.slice(-1).map((manifest) => withNames(manifest, new Map([[from, to], ...names]))),
        )
        if (!moved) await backend.renameStores([...names])
        for (const task of held.tasks) {
          const counts = new Map<string, number>()
          for (const [name, count] of Object.entries(task.progress.counts)) {
            const renamed = isStep ? name.replace(STEP_COUNT, (_, kind, subject) => `${kind} ${step(subject)}`) : name
            counts.set(renamed, (counts.get(renamed) ?? 0) + count)
          }
          const clocks = Object.entries(task.progress.clocks ?? {}).map(([name, clock]) => [store(name), clock])
          task.progress = { ...task.progress, counts: Object.fromEntries(counts), clocks: Object.fromEntries(clocks) }
        }
        for (const { id, ...command } of await backend.readCommands()) {
          if (command.kind === 'reopen' || command.step !== from) continue
          await backend.addCommand({ ...command, step: to })
          held.tasks[0].results.commands.push(id)
        }
        await held.mark(undefined)
        await saveOutline(
          backend,
          renamedOutline(outline, store, step),
          renamedCatalog(await readCatalog(backend, app), store),
        )
      },
      words,
    ),
  )
}
