import { type AfterOptions, after } from '../processors/async/after.ts'
import { type MapAsync, type MapAsyncOptions, mapAsync } from '../processors/async/map-async.ts'
import { queueStore } from '../state/stores.ts'
import { checkName } from './callbacks.ts'
import { placed } from './crossing.ts'
import { append, type Tail } from './graph.ts'
import { streamTails, tableNodes, unwrap, type Wrap } from './wrap.ts'

export function queueSteps(tail: Tail, wrap: Wrap): object {
  return {
    mapAsync(name: string, call: MapAsync['call'], options: MapAsyncOptions) {
      const grouped = tail.kind === 'grouped'
      const work = mapAsync(checkName('mapAsync', name), call, options, grouped)
      const step = {
        role: 'queue',
        kind: 'mapAsync',
        name,
        store: queueStore(name, false),
        mayEnd: true,
        ...work,
      } as const
      return wrap.stream(append(grouped ? placed(tail, name) : tail, step))
    },

    after(name: string, leader: object, options: AfterOptions) {
      checkName('after', name)
      const found = streamTails.get(leader) ?? tableNodes.get(leader)
      const lead = unwrap(tail.graph, 'after', found, 'a stream or table')
      const work = after(name, 'step' in lead ? lead.step.name : lead.writer, options)
      return wrap.stream(append(tail, { role: 'queue', kind: 'after', name, store: queueStore(name, true), ...work }))
    },
  }
}
