// Carries the values of a page's forms to another copy of the page. They may be personal data, so they are stored only encrypted.

const STORAGE_KEY = "verifyonce-draft";
const TIMEOUT_MS = 5000;

function listControls() {
  const selector = "main form :is(input:not([type=hidden]), input[data-choice], select, textarea)[name]";
  return [...document.querySelectorAll(selector)].map((control) => [`${control.form.getAttribute("action")} ${control.name}`, control]);
}

function getValueProperty(control) {
  return { checkbox: "checked", file: "files" }[control.type] ?? "value";
}

export function readForms() {
  return Object.fromEntries(listControls().map(([key, control]) => [key, control[getValueProperty(control)]]));
}

// isSameInput says that the page's result was computed from these values, so that they do not outdate it.
export function fillForms(values, { isSameInput }) {
  for (const [key, control] of listControls()) {
    const property = getValueProperty(control);
    const value = values[key];
    if (value === undefined || value === control[property] || (property === "files" && !value.length)) continue;

    // A choice that is no longer offered stays selected, so that the server rejects it and does not use another.
    if (control.options && ![...control.options].some((option) => option.value === value)) control.add(new Option(value));
    control[property] = value;
    control.dispatchEvent(new CustomEvent("change", { bubbles: true, detail: { isSameInput } }));
  }
}

async function postFields(path, fields) {
  const options = { method: "POST", body: new URLSearchParams(fields), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(location.origin + path, options);
  if (!response.ok) throw new Error(`${path} responded with status ${response.status}`);
  return response.text();
}

export async function saveDraft() {
  const { url, user } = document.body.dataset;
  const entries = Object.entries(readForms()).filter(([, value]) => !(value instanceof FileList));
  if (!user || !entries.length) return;
  const token = await postFields("/drafts/seal", { user, values: JSON.stringify({ url, values: Object.fromEntries(entries) }) });
  sessionStorage.setItem(STORAGE_KEY, token);
}

// Only the first page after a sign-in can use the draft.
export async function restoreDraft() {
  const { url, user, unavailable } = document.body.dataset;
  const token = sessionStorage.getItem(STORAGE_KEY);
  if (!token || !user || unavailable) return;
  sessionStorage.removeItem(STORAGE_KEY);
  const valuesAtLoad = JSON.stringify(readForms());
  const text = await postFields("/drafts/unseal", { token });
  if (!text || JSON.stringify(readForms()) !== valuesAtLoad) return;
  const draft = JSON.parse(text);
  fillForms(draft.values, { isSameInput: draft.url === url });
}
