import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { freePort } from '../../scripts/services/free-port.ts'
import { Workspace } from '../../scripts/services/workspace.ts'
import { get } from './deployment.ts'
import { prometheus } from './services.ts'

/** Starts a Prometheus that scrapes the ports, and returns how to ask it for each series' value. A bad query throws. */
export async function scrape(ports: number[]): Promise<(query: string) => Promise<number[]>> {
  const workspace = new Workspace('prometheus')
  onTestFinished(() => workspace.close())
  const port = await freePort()
  const job = {
    job_name: 'millrace',
    scrape_interval: '1s',
    static_configs: [{ targets: ports.map((each) => `127.0.0.1:${each}`) }],
  }
  await writeFile(join(workspace.folder, 'config.yml'), JSON.stringify({ scrape_configs: [job] }))
  const flags = ['--config.file=config.yml', '--storage.tsdb.path=data', `--web.listen-address=127.0.0.1:${port}`]
  await workspace.start('prometheus', prometheus!.server, flags)
  return async (query) => {
    const answer = await get(port, `/api/v1/query?${new URLSearchParams({ query })}`)
    return JSON.parse(await answer.text()).data.result.map(({ value }) => Number(value[1]))
  }
}
