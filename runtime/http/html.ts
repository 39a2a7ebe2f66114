import escapeHtml from 'escape-html'
import { printable } from '../../core/printable.ts'

/** Only `html` makes it, so all else that goes into a page is escaped. */
class Markup {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }
}

export type { Markup }
export type Content = Markup | string | number | false | undefined | readonly Content[]

function toText(content: Content): string {
  if (content instanceof Markup) return content.text
  if (Array.isArray(content)) return content.map(toText).join('')
  return content === undefined || content === false ? '' : escapeHtml(printable(String(content)))
}

/** Attributes must be quoted. */
export function html(parts: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(parts.map((part, at) => part + toText(contents[at])).join(''))
}
