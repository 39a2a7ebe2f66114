import { expect, test } from 'vitest'
import { breatheIfDue } from '../../core/event-loop.ts'

test('work that asks as it goes lets a timer ring before it ends', async () => {
  let rang = false
  setTimeout(() => (rang = true), 1)
  for (const until = performance.now() + 5000; !rang && performance.now() < until; ) await breatheIfDue()
  expect(rang).toBe(true)
})
