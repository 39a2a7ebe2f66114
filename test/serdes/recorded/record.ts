import { execFile } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { installTool } from '../../../scripts/services/install-tool.ts'
import { StandInRegistry } from '../stand-in-registry.ts'

const run = promisify(execFile)
const here = (name: string) => join(import.meta.dirname, name)

const registry = await StandInRegistry.start()
const python = await run('python3', [here('record.py'), registry.url]).finally(() => registry.close())
const jars = join(await installTool('kafka', 'kafka-4.4.0', '4.4.0'), 'lib', '*')
const { stdout } = await run('java', ['-cp', jars, here('Record.java')])
const recorded = { ...JSON.parse(python.stdout), entries: registry.entries, java: stdout.trim().split('\n') }
writeFileSync(here('recorded.json'), JSON.stringify(recorded))
