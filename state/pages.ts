/** Reads on from the last item of each page, until one is not full. */
export async function* pagesOf<T>(
  size: number,
  read: (last: T | undefined, size: number) => Promise<T[]>,
): AsyncGenerator<T[]> {
  for (let page = await read(undefined, size); page.length > 0; page = await read(page.at(-1), size)) {
    yield page
    if (page.length < size) return
  }
}
