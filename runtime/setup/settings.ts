import type { Backend } from '../../state/backend.ts'

export type Settings = Pick<Backend, 'readSetting' | 'swapSetting'>

export async function readSetting<T>(settings: Settings, name: string): Promise<T | undefined> {
  const text = await settings.readSetting(name)
  return text === undefined ? undefined : JSON.parse(text)
}

/** Stores `value` unless some instance has stored one before. Returns the one that stands. */
export async function pinSetting<T>(settings: Settings, name: string, value: T): Promise<T> {
  return JSON.parse((await settings.swapSetting(name, undefined, JSON.stringify(value))) as string)
}

/** `change` runs again if another instance wrote meanwhile. */
export async function changeSetting<T>(
  settings: Settings,
  name: string,
  change: (stored: T | undefined) => T,
): Promise<void> {
  for (let stored = await settings.readSetting(name); ; ) {
    const wanted = JSON.stringify(change(stored === undefined ? undefined : JSON.parse(stored)))
    if (wanted !== stored) stored = await settings.swapSetting(name, stored, wanted)
    if (wanted === stored) return
  }
}
