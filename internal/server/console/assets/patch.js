// Updates a part of the page in place, so that scrolling, selection, focus and typed values all stay.

// Returns what identifies a node among its siblings, or nothing if only its position does.
function getKey(node) {
  const explicitKey = node.id || node.dataset?.key;
  if (explicitKey || node.nodeName !== "TR") return explicitKey;
  const link = node.querySelector("a");
  if (link) return `row ${link.getAttribute("href")} ${node.cells[0].textContent.trim()}`;
  return `row ${[...node.querySelectorAll("td:not(.n)")].map((cell) => cell.textContent.trim()).join("\t")}`;
}

function listChildren(parent) {
  const countsByKey = new Map();
  return [...parent.childNodes].map((node) => {
    const key = getKey(node);
    if (!key) return { node };
    countsByKey.set(key, (countsByKey.get(key) ?? 0) + 1);
    return { node, key: `${countsByKey.get(key)} ${key}` };
  });
}

function containsSelection(node) {
  return node.contains(getSelection().anchorNode) || node.contains(document.activeElement);
}

// A child with a key is only ever updated from the child with the same key. The others are matched in order.
function patchChildren(current, fetched) {
  const currentChildren = listChildren(current);
  const nodesByKey = new Map(currentChildren.filter(({ key }) => key).map(({ key, node }) => [key, node]));
  const unkeyedNodes = currentChildren.filter(({ key }) => !key).map(({ node }) => node);

  const nodes = listChildren(fetched).map(({ key, node }) => {
    const unkeyedIndex = key ? -1 : unkeyedNodes.findIndex(({ nodeName }) => nodeName === node.nodeName);
    const match = unkeyedIndex < 0 ? nodesByKey.get(key) : unkeyedNodes.splice(unkeyedIndex, 1)[0];
    if (match?.nodeName !== node.nodeName) return node;
    patchNode(match, node);
    return match;
  });
  const keptNodes = new Set(nodes);
  for (const { node } of currentChildren) if (!keptNodes.has(node)) node.remove();
  arrangeChildren(current, nodes);
}

// Moving a node drops its selection and focus, so the others move around the one that has them.
function arrangeChildren(parent, nodes) {
  let cursor = parent.firstChild;
  for (const node of nodes) {
    if (node === cursor || (node.parentNode === parent && containsSelection(node))) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

export function patchNode(current, fetched) {
  if (!current.attributes) {
    if (current.data !== fetched.data) current.data = fetched.data;
    return;
  }
  for (const { name } of [...current.attributes]) if (!fetched.hasAttribute(name)) current.removeAttribute(name);
  for (const { name, value } of fetched.attributes) if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  patchChildren(current, fetched);
}
