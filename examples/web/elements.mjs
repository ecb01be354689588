// What both halves of the page need of the DOM. Text is only ever set as text.

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/** @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {object} properties @param {(Node | string)[]} children */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {HTMLElement} element @param {unknown} message a string, or what was thrown */
export function say(element, message) {
  element.classList.toggle("error", message instanceof Error);
  element.textContent = message instanceof Error ? message.message : `${message}`;
}
