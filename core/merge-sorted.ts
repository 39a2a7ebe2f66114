import TinyQueue from 'tinyqueue'

/** Takes from each source in its own order, always where the next item has the lowest rank. */
export async function* mergeSorted<T>(
  sources: readonly AsyncGenerator<T>[],
  rankOf: (item: T) => number,
): AsyncGenerator<T> {
  const heads = new TinyQueue<{ item: T; at: number }>([], (a, b) => rankOf(a.item) - rankOf(b.item) || a.at - b.at)
  const pull = async (at: number): Promise<void> => {
    const { done, value: item } = await sources[at].next()
    if (!done) heads.push({ item, at })
  }
  try {
    await Promise.all(sources.map((_, at) => pull(at)))
    for (let head = heads.pop(); head; head = heads.pop()) {
      yield head.item
      await pull(head.at)
    }
  } finally {
    for (const source of sources) void source.return(undefined)
  }
}
