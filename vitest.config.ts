import { defineConfig } from 'vitest/config'

const onServers = {
  globalSetup: 'test/support/global-setup.ts',
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 60_000, interval: 100 } },
}
const unit = {
  name: 'unit',
  include: ['test/**/*.test.ts', 'template/*.test.ts'],
  exclude: ['test/{integration,faults}/**'],
  testTimeout: 60_000,
  // Loading the library again would take longer than most files' tests.
  isolate: false,
}
const integration = { ...onServers, name: 'integration', include: ['test/integration/*.test.ts'] }
const faults = { ...onServers, name: 'faults', include: ['test/faults/*.test.ts'] }

export default defineConfig(({ mode }) => ({
  // The rest are Vite's defaults for Node, which setting this option replaces.
  ssr: { resolve: { conditions: ['millrace-source', 'node', 'development|production'] } },
  test: {
    // Integration tests often wait for a server, so they get more workers than two cores. A fault suite fills those alone.
    maxWorkers: mode === 'faults' ? 1 : 3,
    projects: (mode === 'faults' ? [faults] : [unit, integration]).map((test) => ({ extends: true as const, test })),
  },
}))
