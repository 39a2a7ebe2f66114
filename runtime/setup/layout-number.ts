import { StopError } from '../../core/errors.ts'
import { changeSetting, readSetting, type Settings } from './settings.ts'

const LAYOUT = 'layout number'

/** It rises whenever state is moved, renamed or dropped, so that an instance that was frozen meanwhile can tell. */
export async function readLayoutNumber(settings: Settings): Promise<number> {
  return (await readSetting<number>(settings, LAYOUT)) ?? 0
}

export function raiseLayoutNumber(settings: Settings): Promise<void> {
  return changeSetting<number>(settings, LAYOUT, (number = 0) => number + 1)
}

export function layoutChanged(): StopError {
  return new StopError('LAYOUT_CHANGED', 'State has been moved or renamed since this instance started. Restart it.')
}

export function cutOff(command: string): StopError {
  return new StopError(
    'CHANGE_UNFINISHED',
    `"millrace ${command}" has not finished. Stop the app, and run it again to its end.`,
  )
}
