import { setTimeout as sleep } from 'node:timers/promises'
import { crc32 } from 'node:zlib'

const [LEAST_MS, MOST_MS, TAIL] = [5, 1500, 1.2]

/**
 * A stand-in for the service that resolves a link such as `spring/8f3`. Times are fixed by the link and have a Pareto
 * tail: half take under 9 ms, and one in a hundred over 230 ms.
 */
export async function campaignOf(link: string): Promise<string> {
  await sleep(Math.min(MOST_MS, LEAST_MS * (1 - crc32(link) / 2 ** 32) ** (-1 / TAIL)))
  return link.split('/')[0]
}
