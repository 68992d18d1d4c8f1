// Builds elements. Strings always become text nodes, never markup.

export type Child = Node | string | false | null | undefined;

type Tags = HTMLElementTagNameMap;

export function el<Tag extends keyof Tags>(
  tag: Tag,
  properties: Partial<Omit<Tags[Tag], "style">> = {},
  ...children: Child[]
): Tags[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

export const div = (className: string, ...children: Child[]) =>
  el("div", { className }, ...children);

export const span = (className: string, ...children: Child[]) =>
  el("span", { className }, ...children);

export const note = (...children: Child[]) => el("p", { className: "note" }, ...children);

export function button(label: string, title: string, onclick: () => void): HTMLButtonElement {
  return el("button", { type: "button", title, onclick }, label);
}

/** A titled section; `tools` stand at the right of its title. */
export function card(title: string, tools: Child[], ...children: Child[]): HTMLElement {
  const head = div("card-head", el("h2", {}, title), div("tools", ...tools));
  return el("section", { className: "card", ariaLabel: title }, head, ...children);
}

export function searchBox(label: string, value: string, onInput: (text: string) => void) {
  const box = el("input", { type: "search", placeholder: label, ariaLabel: label, value });
  box.spellcheck = false;
  box.oninput = () => onInput(box.value);
  return box;
}

export interface Choice {
  key: string;
  label: string;
  /** Why it cannot be chosen. */
  lack?: string;
}

/** A row of buttons of which one is pressed. */
export function choices(options: Choice[], chosen: string, onChoice: (key: string) => void) {
  const buttons = options.map(({ key, label, lack }) => {
    const choice = button(label, lack ?? "", () => {
      for (const other of buttons) other.ariaPressed = String(other === choice);
      onChoice(key);
    });
    choice.disabled = lack !== undefined;
    choice.ariaPressed = String(key === chosen);
    return choice;
  });
  return el("div", { className: "choices", role: "group" }, ...buttons);
}

export function svg(tag: string, attributes: Record<string, string | number>): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, typeof value === "string" ? value : String(+value.toFixed(2)));
  }
  return element;
}
