import { z } from 'zod'
import { callback, checkOptions, identifier } from '../core/options.ts'
import type { HotKeyOptions } from '../core/spreader.ts'
import type { OfRecord } from '../processors/operator.ts'
import type { StreamRecord } from '../processors/processor.ts'
import type { Kind } from './graph.ts'

export type Id = string | number
export type Key<G extends Kind> = G extends 'plain' ? string | null : string
type Guard<V, N extends V> = (value: V, key: never) => value is N
export type Narrow<V, Test> = Test extends Guard<V, infer N> ? N : V
/** Anything but a promise. */
export type Sync<T> = T & (T extends PromiseLike<unknown> ? never : T)

export type OfValue<V, G extends Kind, Result> = (value: V, key: Key<G>, record: StreamRecord<V, Key<G>>) => Result
export type FindKey<V, K> = (value: NonNullable<V>, key: K) => Id | null | undefined
export type Join<L, R, N, K> = (left: NonNullable<L>, right: R, key: K) => Sync<N>
export type Add<A, V, Deleted = never> = (total: NoInfer<A>, value: NonNullable<V>, key: string) => NoInfer<A> | Deleted
export type Reduce<V, Deleted = never> = Add<NonNullable<V>, V, Deleted>

export interface RepartitionOptions<V, K = string | null> {
  readonly key: (value: V, key: K) => Id
  readonly hot: HotKeyOptions<V>
  readonly partitions?: number
}

/** `kind` is the method that was given it. */
export function checkCallback<Callback = OfRecord<never>>(kind: string, given: unknown): Callback {
  return checkOptions(`${kind}()`, callback, given) as Callback
}

export function checkName(kind: string, name: string): string {
  return checkOptions(`${kind}()`, z.object({ name: identifier }), { name }).name
}
