import { z } from 'zod'
import { checkOptions, identifier } from '../core/options.ts'
import { type Joiner, type JoinType, SIDES, standsAlone } from '../processors/join/join-type.ts'
import { globalJoin, streamTableJoin } from '../processors/join/lookup-join.ts'
import { type Pair, streamJoin } from '../processors/join/stream-join.ts'
import { LATE } from '../processors/late-records.ts'
import { mapValues } from '../processors/map-values.ts'
import { latest } from '../processors/table/materialize.ts'
import { checkCallback, checkName } from './callbacks.ts'
import { placed } from './crossing.ts'
import { append, follow, type Tail } from './graph.ts'
import type { GlobalTable, StreamJoinOptions } from './handles.ts'
import { checkStore, storedTable } from './table-node.ts'
import { methods, streamTails, tableNodes, unwrap, type Wrap } from './wrap.ts'

/** From the name of its method. */
export function joinType(kind: string): JoinType {
  return kind.startsWith('left') ? 'left' : kind.startsWith('outer') ? 'outer' : 'inner'
}

const globalOption = z.object({
  table: z.custom<GlobalTable<unknown>>((given) => Object(given).kind === 'global', 'must come from globalTable()'),
})
const tableJoinOptions = z.strictObject({ name: identifier.optional() })

export function globalJoinSteps(tail: Tail, wrap: Wrap): object {
  return methods(['joinGlobal', 'leftJoinGlobal'], (kind) => (table: unknown, key: unknown, join: unknown) => {
    const { store } = checkOptions(`${kind}()`, globalOption, { table }).table
    const processor = globalJoin(joinType(kind), store, checkCallback(kind, key), checkCallback<Joiner>(kind, join))
    return wrap.stream(append(tail, { role: 'processor', kind, processor }))
  })
}

/** The steps that go by a record's own key, on a stream that may not be grouped yet. */
export function keyedSteps(tail: Tail, wrap: Wrap): object {
  const result = (next: Tail): object => wrap.stream({ ...next, kind: tail.kind })

  function joinTable(kind: string, table: object, join: unknown, options: object = {}): object {
    const node = unwrap(tail.graph, kind, tableNodes.get(table), 'a table')
    const { name = `${node.name}-join` } = checkOptions(`${kind}()`, tableJoinOptions, options)
    const type = joinType(kind)
    const processor = streamTableJoin(type, node.view, checkCallback<Joiner>(kind, join))
    return result(append(placed(tail, name, type === 'left'), { role: 'processor', kind, processor }))
  }

  function joinStream(
    kind: string,
    name: string,
    other: object,
    given: unknown,
    options: StreamJoinOptions<unknown, unknown>,
  ): object {
    const theirs = streamTails.get(other)
    const tails = {
      left: tail,
      right: unwrap(tail.graph, kind, theirs?.kind === 'spread' ? undefined : theirs, 'a stream that is not spread,'),
    }
    const type = joinType(kind)
    const processor = streamJoin(checkName(kind, name), type, options)
    const join = checkCallback<Joiner>(kind, given)
    const [left, right] = SIDES.map((side) => {
      const operator = mapValues((value) => ({ side, value }))
      const input = placed(tails[side], `${name}-${side}`, standsAlone(type, side) && tail.kind === 'plain')
      return append(input, { role: 'operator', kind: 'side', name: `${name}#${side}`, operator })
    })
    const pairs = append(left, { role: 'processor', kind, name, processor }, right)
    options.late?.(wrap.stream(follow(pairs, pairs.step, LATE)) as never)
    const operator = mapValues((pair, key) => join((pair as Pair).left, (pair as Pair).right, key))
    return result(append(pairs, { role: 'operator', kind: 'pair', name: `${name}#pair`, operator }))
  }

  return {
    toTable(given: unknown) {
      const store = checkStore('toTable', given)
      return wrap.table(storedTable('toTable', store, (demand) => latest(store, demand), placed(tail, store.name)))
    },
    ...methods(['join', 'leftJoin'], (kind) => joinTable.bind(undefined, kind)),
    ...methods(['joinStream', 'leftJoinStream', 'outerJoinStream'], (kind) => joinStream.bind(undefined, kind)),
  }
}
