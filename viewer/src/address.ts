// The view and its settings, as the address holds them: `#timeline?from=0&to=1000`.

export type Settings = Record<string, string | number | null>;

/** Rewriting the address costs a browser more than a frame does, so it waits for such a lull. */
const REWRITE_MS = 150;

export class Address {
  readonly view: string;
  private readonly settings: URLSearchParams;
  private rewrite?: number;

  constructor(hash: string) {
    const [view, ...rest] = hash.replace(/^#/, "").split("?");
    this.view = view;
    this.settings = new URLSearchParams(rest.join("?"));
  }

  text(key: string): string {
    return this.settings.get(key) ?? "";
  }

  number(key: string): number | null {
    const value = Number.parseFloat(this.text(key));
    return Number.isFinite(value) ? value : null;
  }

  integers(key: string): number[] {
    return this.text(key).split(",").filter(Boolean).map(Number).filter(Number.isSafeInteger);
  }

  /** Changes settings without a new entry in the history. `null` and `""` remove one. */
  set(changes: Settings): void {
    this.apply(changes);
    const shown = location.hash;
    clearTimeout(this.rewrite);
    this.rewrite = setTimeout(() => {
      if (location.hash === shown) history.replaceState(null, "", this.toString());
    }, REWRITE_MS);
  }

  /** Stops this address from replacing the next one. */
  leave(): void {
    clearTimeout(this.rewrite);
  }

  apply(changes: Settings): this {
    for (const [key, value] of Object.entries(changes)) {
      if (value === null || value === "") this.settings.delete(key);
      else this.settings.set(key, String(value));
    }
    return this;
  }

  toString(): string {
    const query = this.settings.toString().replaceAll("%2C", ",");
    return `#${this.view}${query && "?"}${query}`;
  }
}

export function link(view: string, settings: Settings = {}): string {
  return new Address(view).apply(settings).toString();
}
