// Handles forms. These attributes control it:
//
//   form[data-clears]      the id of a result or an error, which is removed when the form changes or is submitted
//   form[data-outdates]    the id of a button, which is disabled when the form changes
//   button[data-confirm]   a question to ask first
//   button[data-download]  the response is a file

import { restoreDraft } from "./drafts.js";
import {
  BANNERS_URL, fetchPage, getPageName, isUnavailable, patchFrame, reloadIfLocationChanged, removeResult, scheduleRefresh, showPage,
  switchLanguage,
} from "./page.js";

const submissions = new Map(); // By form, while it is waiting for a response.
let approvedDownload; // The form that the browser may now submit itself.

function clearResult(form) {
  const part = document.getElementById(form.dataset.clears);
  if (part?.matches("[data-live], :has([data-live])")) removeResult(part);
  else part?.remove();
}

function handleEdit({ target, type, detail }) {
  const { form } = target;
  if (!form) return;
  if (target.name === "check" && target.selectedOptions?.[0]?.dataset.fields) {
    const usedFields = target.selectedOptions[0].dataset.fields.split(" ");
    for (const label of form.querySelectorAll("[data-field]")) label.hidden = !usedFields.includes(label.dataset.field);
  }
  if (target.dataset.maxBytes) target.setCustomValidity(target.files[0]?.size > target.dataset.maxBytes ? target.dataset.tooLarge : "");
  document.getElementById(form.dataset.outdates)?.setAttribute("disabled", "");

  // A change event can follow the submit event of the same value, when the input loses focus.
  const isLateEvent = type === "change" && submissions.get(form)?.body.get(target.name) === target.value;
  if (form.dataset.clears && !detail?.isSameInput && !isLateEvent) {
    submissions.get(form)?.controller.abort();
    submissions.delete(form);
    clearResult(form);
  }
}

function showError(text = document.body.dataset.failureText) {
  const message = Object.assign(document.createElement("p"), { id: "problem", className: "alarm", role: "alert", textContent: text });
  document.getElementById("problem")?.remove();
  document.querySelector("main").prepend(message);
  message.scrollIntoView({ block: "nearest" });
}

// An error is shown above the open page, so that its form keeps its values.
function showErrorPage(page) {
  if (isUnavailable(page)) patchFrame(page);
  showError(page.getElementById("problem")?.textContent);
}

async function postForm(action, body, signal) {
  const page = await fetchPage(action.pathname + action.search, { method: "POST", body, signal });
  if (!page) return { isLeaving: true };
  if ([undefined, "message"].includes(getPageName(page))) return showErrorPage(page);
  showPage(page, { addsHistoryEntry: true });
  document.querySelector("[aria-invalid]")?.focus();
  (document.getElementById("problem") ?? document.getElementById(action.hash.slice(1)))?.scrollIntoView({ block: "nearest" });
}

// Only the browser can save a file, and it leaves the page on an error. So this checks the session and Redis first.
async function startDownload(form, submitter, signal) {
  const page = await fetchPage(BANNERS_URL, { signal });
  if (!page) return { isLeaving: true };
  if (!page.isOK || isUnavailable(page)) return showErrorPage(page);
  approvedDownload = form;
  form.requestSubmit(submitter);
}

async function handleSubmit(event) {
  const { target: form, submitter } = event;
  const action = new URL(submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", location.href);
  if (form === approvedDownload || ["/signin", "/signout"].includes(action.pathname)) {
    approvedDownload = undefined;
    return;
  }
  if (event.defaultPrevented) return;
  event.preventDefault();
  if (submissions.has(form) || (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm))) return;

  const fields = new FormData(form, submitter);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const submission = { controller: new AbortController(), body };
  const { signal } = submission.controller;
  submissions.set(form, submission);
  clearResult(form);
  document.getElementById("problem")?.remove();
  const busyButton = submitter?.isConnected ? submitter : form.querySelector("button");
  busyButton?.setAttribute("aria-busy", "true");

  const isDownload = form.method === "get" || submitter?.hasAttribute("data-download");
  const response = isDownload ? startDownload(form, submitter, signal) : postForm(action, body, signal);
  const outcome = await response.catch(() => signal.aborted || showError());
  if (outcome?.isLeaving) return;
  if (submissions.get(form) === submission) submissions.delete(form);
  if (!submissions.has(form)) busyButton?.removeAttribute("aria-busy");
}

function handleClick(event) {
  if (event.target.id !== "lang" || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  switchLanguage(event.target.lang).catch(() => showError());
}

document.addEventListener("input", handleEdit);
document.addEventListener("change", handleEdit);
document.addEventListener("submit", handleSubmit);
document.addEventListener("click", handleClick);
addEventListener("popstate", reloadIfLocationChanged);
addEventListener("pageshow", ({ persisted }) => persisted && location.reload()); // Its session may have ended.

history.replaceState(null, ""); // If a POST has loaded this page, reloading it is now a GET.
restoreDraft().catch(console.warn);
scheduleRefresh();
