import { hash } from 'node:crypto'
import { html } from './html.ts'

export const STYLE = html`<style>
:root { color-scheme: light dark; --page: light-dark(#f6f7f9, #14171c); --card: light-dark(#fff, #1d2128);
  --ink: light-dark(#1b1f24, #e6e9ee); --soft: light-dark(#59616c, #9aa3af); --line: light-dark(#d9dde3, #39404b);
  --good: light-dark(#17733a, #5fd08a); --warn: light-dark(#8f5b00, #f0b849); --bad: light-dark(#b3261e, #ff8a80) }
body { margin: 0 auto; padding: 16px 24px; max-width: 1280px; background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif }
header { display: flex; flex-wrap: wrap; gap: 4px 16px; align-items: baseline }
h1 { margin: 0; font-size: 22px } h2 { margin: 0 0 8px; font-size: 15px }
section { margin-top: 14px; padding: 12px 16px; background: var(--card); border: 1px solid var(--line); border-radius: 8px; overflow-x: auto }
p, ul { margin: 4px 0 } li { overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100% } th { color: var(--soft); font-weight: 500 }
th, td { padding: 3px 14px 3px 0; text-align: left; vertical-align: top; border-top: 1px solid var(--line); white-space: nowrap }
.number { text-align: right; font-variant-numeric: tabular-nums } .text { white-space: normal; overflow-wrap: anywhere; min-width: 8em }
.soft { color: var(--soft) } .good { color: var(--good) } .warn { color: var(--warn) } .bad { color: var(--bad) }
.grid { display: flex; flex-wrap: wrap; gap: 3px; margin: 2px 0 8px }
.grid span { min-width: 26px; text-align: center; font-size: 11px; border: 1px solid; border-radius: 4px }
.grid .warn, .grid .bad { font-weight: 700; background: color-mix(in srgb, currentColor 18%, transparent) }
svg { display: block } svg text { fill: var(--ink); font-size: 12px } svg .soft { fill: var(--soft) }
svg rect { fill: var(--page); stroke: var(--line) } svg path { fill: none; stroke: var(--soft) }
</style>`

const css = STYLE.text.slice('<style>'.length, -'</style>'.length)

/** The page has no script, and may load nothing. */
export const PAGE_HEADERS = {
  'content-security-policy': `default-src 'none'; style-src 'sha256-${hash('sha256', css, 'base64')}'; frame-ancestors 'none'`,
  'cache-control': 'no-store',
  'referrer-policy': 'no-referrer',
}
