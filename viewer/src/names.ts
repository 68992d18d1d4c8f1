// The measured program's names, made fit to read.

const ESCAPES = new Map([
  ["\t", "\\t"],
  ["\n", "\\n"],
  ["\r", "\\r"],
]);

/** `text`, with control codes, direction marks and invisible characters spelt out. */
export function visible(text: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    const named = ESCAPES.get(character);
    const hex = code.toString(16);
    return named ?? (code < 0x80 ? `\\x${hex.padStart(2, "0")}` : `\\u{${hex}}`);
  });
}

export class Names {
  private readonly shortened: Map<string, string>;

  constructor(shortened: [string, string][]) {
    this.shortened = new Map(shortened);
  }

  /** What the text report calls it. */
  short(whole: string): string {
    return visible(this.shortened.get(whole) ?? whole) || '""';
  }

  path(path: string[]): string {
    return path.map((name) => this.short(name)).join(" › ") || "code outside regions";
  }
}
