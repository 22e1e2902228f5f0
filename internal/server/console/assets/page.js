// Fetches pages and keeps the open one current.

import { fillForms, readForms, saveDraft } from "./drafts.js";
import { patchNode } from "./patch.js";

const REFRESH_INTERVAL_MS = 2000;
const REFRESH_TIMEOUT_MS = 5000;
export const BANNERS_URL = "/banners";

let pageVersion = 0; // A refresh is discarded if this has changed while it was in flight.
let shownURL = getLocation();

function getLocation() {
  return location.pathname + location.search;
}

// Returns the document, or nothing if the server has redirected and the browser is leaving.
export async function fetchPage(url, { headers = { "X-Script": "1" }, ...options } = {}) {
  // A URL must not include the credentials that location may have.
  const response = await fetch(location.origin + url, { ...options, headers: { Accept: "text/html", ...headers } });
  const redirectURL = response.redirected ? response.url : response.headers.get("Location");
  if (!redirectURL) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return Object.assign(page, { isOK: response.ok });
  }
  if (new URL(redirectURL, location.origin).pathname === "/signin") await saveDraft().catch(console.warn);
  location.assign(redirectURL);
}

export function isUnavailable(page) {
  return Boolean(page.body.dataset.unavailable);
}

export function getPageName(page) {
  return page.querySelector("main")?.dataset.page;
}

// The history gets only URLs that are safe to GET, so neither reloading nor Back can repeat a POST.
export function showPage(page, { addsHistoryEntry = false } = {}) {
  const { scrollX, scrollY } = window;
  const focusedID = document.activeElement?.id;
  pageVersion++;
  document.documentElement.lang = page.documentElement.lang;
  document.body.replaceWith(page.body);
  const { url } = document.body.dataset;
  history[addsHistoryEntry && url !== getLocation() ? "pushState" : "replaceState"](null, "", url);
  shownURL = getLocation();
  scrollTo(scrollX, scrollY);
  if (focusedID) document.getElementById(focusedID)?.focus({ preventScroll: true });
}

// Removes a part that is the reason for the page's URL, so that no refresh brings it back.
export function removeResult(part) {
  pageVersion++;
  part.remove();
  Object.assign(document.body.dataset, { url: location.pathname, refresh: BANNERS_URL });
}

// During an outage the page stays as it is, and a refresh calls this again afterwards.
export async function switchLanguage(language) {
  const version = pageVersion;
  const url = new URL(document.body.dataset.url, location.origin);
  url.searchParams.set("lang", language);
  const page = await fetchPage(url.pathname + url.search);
  if (!page || version !== pageVersion || !getPageName(page)) return;
  if (isUnavailable(page) && !isUnavailable(document)) return patchFrame(page);
  const values = readForms();
  showPage(page);
  fillForms(values, { isSameInput: true });
}

export function patchFrame(page) {
  for (const part of document.querySelectorAll("body > [data-live], #as-of")) patchNode(part, page.getElementById(part.id));
}

function patchMain(page) {
  for (const part of document.querySelectorAll("main [data-live]")) {
    const fetched = page.getElementById(part.id);
    if (fetched) patchNode(part, fetched);
    else part.remove();
  }
  document.body.dataset.refresh = page.body.dataset.refresh;
}

async function refreshPage() {
  const version = pageVersion;
  const { refresh: refreshURL, url } = document.body.dataset;
  const page = await fetchPage(refreshURL, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(REFRESH_TIMEOUT_MS) });
  if (!page || version !== pageVersion) return;
  if (page.isOK && isUnavailable(document) && !isUnavailable(page)) return reopenPage(url);
  if (!page.isOK || !getPageName(page)) throw new Error(`${refreshURL} did not respond with a page of the console`);

  const language = page.documentElement.lang;
  document.body.classList.toggle("outage", isUnavailable(page));
  if (language !== document.documentElement.lang && !isUnavailable(page)) return switchLanguage(language);
  patchFrame(page);
  if (isUnavailable(page) || refreshURL === BANNERS_URL) return;
  if (getPageName(page) === getPageName(document)) patchMain(page);
  else showPage(page);
}

function reopenPage(url) {
  history.replaceState(null, "", url === getLocation() ? null : url); // Null keeps the fragment.
  location.reload();
}

export function scheduleRefresh() {
  setTimeout(async () => {
    if (!document.hidden && document.body.dataset.refresh) {
      const isCurrent = await refreshPage().then(() => true, () => false);
      document.getElementById("stale").hidden = isCurrent;
    }
    scheduleRefresh();
  }, REFRESH_INTERVAL_MS);
}

export function reloadIfLocationChanged() {
  if (getLocation() !== shownURL) location.reload();
}
