import { once } from 'node:events'
import { request } from 'node:http'
import { join } from 'node:path'
import { chromium as playwright } from 'playwright-core'
import { describe, expect, onTestFinished, test } from 'vitest'
import { get, order } from '../support/deployment.ts'
import { dump } from '../support/dump.ts'
import { startRelay } from '../support/mysql-apps.ts'
import { operating, orders } from '../support/operating.ts'
import { chromium, kafkaBrokers, mysqlUrl } from '../support/services.ts'

const HOSTILE = [
  '<script>document.title="run"</script>',
  '"><img src=x onerror="document.title=1">',
  '</td></table>&amp;',
]
const TOKEN = 'a-token-of-some-length'

/** Set MILLRACE_TEST_SCREENSHOTS to a folder to keep what it sees. */
async function browse(app, options = {}) {
  const browser = await playwright.launch({
    executablePath: chromium.program,
    env: { ...process.env, ...chromium.env },
  })
  onTestFinished(() => browser.close())
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 }, ...options })
  const url = `http://127.0.0.1:${app.httpPort}/`
  const strays = []
  page.on('request', (each) => each.url() === url || strays.push(each.url()))
  page.on('console', (message) => strays.push(message.text()))
  const textOf = async (selector) => {
    await page.goto(url)
    return page.locator(selector).innerText({ timeout: 2000 })
  }
  async function shoot(name) {
    const folder = process.env.MILLRACE_TEST_SCREENSHOTS
    if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true })
  }
  return {
    page,
    strays,
    textOf,
    shoot,
    expectText: (selector) => expect.poll(() => textOf(selector), { interval: 500 }),
  }
}

async function statusOf(port, options) {
  const [response] = await once(request({ host: '127.0.0.1', port, ...options }).end(), 'response')
  return response.resume().statusCode
}

describe.skipIf(!kafkaBrokers || !mysqlUrl)('the status page', () => {
  test.skipIf(!chromium)('shows an app that is healthy, lagging and broken, and keeps its text as text', async () => {
    const job = await operating({ MILLRACE_START: 'earliest' }, 3)
    const [app] = await job.startTwo()
    const { page, strays, shoot, expectText } = await browse(app)
    await job.send(...orders(0, 400).filter((_, at) => at % 40 < 5))
    await expectText('[aria-label=Topology]').toMatch(/transfers\s+batch\s+(?!0\/s)[\d.]+\/s, 50 wait/)
    await expectText('header').toMatch(/Healthy.*2 instances · 6 tasks · lag 0/s)
    await expectText('[aria-label="Open batches"]').toMatch(/WH-3\s+transfers\s+10\s+.*ago\s+in 4m/)
    await shoot('healthy')
    const restore = await dump(job.env.MYSQL_URL)

    await job.send(...HOSTILE.map((key) => order('A1', key)), { key: HOSTILE[0], value: Buffer.from(HOSTILE[1]) })
    for (const key of HOSTILE) await expectText('[aria-label="Open batches"]').toContain(key)
    await expectText('[aria-label="Dead letters"]').toContain(HOSTILE[0])
    expect([await page.title(), await page.locator('script, img').count()]).toEqual([`${job.name} · Millrace`, 0])

    await app.admin.pause({ target: 'by-warehouse' })
    await job.send(...orders(1000, 7000))
    await expectText('header').toMatch(/Paused, Lagging.*lag 6,0/s)
    await shoot('lagging')
    await app.admin.resume()
    await expectText('header').toMatch(/Healthy.*lag 0/s)

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor)
    const light = await background()
    await page.emulateMedia({ colorScheme: 'dark' })
    await restore()
    await job.send(...orders(8000, 8100))
    await expectText('[aria-label=Problems]').toContain('stopped with MYSQL_BEHIND')
    await expectText('[aria-label=Tasks]').toContain('it was restored')
    await shoot('broken')
    expect([light, await background(), strays]).toEqual(['rgb(246, 247, 249)', 'rgb(20, 23, 28)', []])
  })

  test('says so when MySQL does not answer', async () => {
    const job = await operating({}, 1)
    const relay = await startRelay(job.env.MYSQL_URL)
    const app = await job.startApp({ MYSQL_URL: relay.url })
    await relay.holdAt('SELECT')
    expect(await (await get(app.httpPort, '/')).text()).toMatch(/Needs attention.*MySQL has not answered/s)
    relay.resume()
  })

  test('is for this machine alone, while metrics and probes are for anyone', async () => {
    const { httpPort } = await (await operating({}, 1)).startApp()
    const outsiders = [
      { localAddress: '127.0.0.2' },
      { headers: { host: 'shop.example' } },
      { headers: { 'x-forwarded-for': '192.0.2.1' } },
    ]
    expect(await statusOf(httpPort, {})).toBe(200)
    for (const outsider of outsiders) {
      expect(
        await Promise.all(['/', '/metrics', '/readyz'].map((path) => statusOf(httpPort, { ...outsider, path }))),
      ).toEqual([403, 200, 200])
    }
    expect(await statusOf(httpPort, { method: 'POST' })).toBe(405)
  })

  test.skipIf(!chromium)('with a token, is for whoever gives it', async () => {
    const app = await (await operating({ MILLRACE_HTTP_TOKEN: TOKEN }, 1)).startApp()
    const given = [{}, { authorization: `Bearer ${TOKEN}x` }, { authorization: `Bearer ${TOKEN}` }]
    expect(
      await Promise.all(given.map((headers) => statusOf(app.httpPort, { headers, localAddress: '127.0.0.2' }))),
    ).toEqual([401, 401, 200])
    const { expectText } = await browse(app, { httpCredentials: { username: 'anyone', password: TOKEN } })
    await expectText('header').toContain('Healthy')
  })
})
