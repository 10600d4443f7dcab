export const $ = id => document.getElementById(id);

// Strings among the children become text, so users' names are never read as markup.
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
