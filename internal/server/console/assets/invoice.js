// Submits the invoice form without leaving the page, because a new page would lose the chosen file.

const changedControls = new Set(); // Since the form was last submitted.

// A report is valid only for the choices that it was made with, and the chosen columns only for their file.
function removeOutdatedResult(control) {
  document.getElementById("invoice-report")?.remove();
  if (control.type === "file") document.getElementById("invoice-result").replaceChildren();
}

function showInvoiceError(text) {
  const message = Object.assign(document.createElement("p"), { id: "invoice-problem", className: "bad", role: "alert", textContent: text });
  document.getElementById("invoice-problem")?.remove();
  document.getElementById("invoice-result").prepend(message);
}

async function submitInvoice(form, button) {
  changedControls.clear();
  const response = await fetch(location.origin + form.getAttribute("action"), {
    method: "POST",
    body: new FormData(form, button),
    headers: { Accept: "text/html" },
  });
  if (response.redirected) return location.assign(response.url); // The session has ended.
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const result = page.getElementById("invoice-result");
  if (!result) return showInvoiceError(page.querySelector("#problem, #banners .alarm").textContent);
  document.getElementById("invoice-result").replaceWith(result);
  if (button.value === "compare") changedControls.forEach(removeOutdatedResult); // The outcome of applying is always shown.
}

async function interceptInvoiceForm(event) {
  const { target: form, submitter: button } = event;
  if (form.id !== "invoice-form" || button.hasAttribute("data-download")) return;
  event.preventDefault();
  event.stopPropagation(); // console.js would replace the whole form.
  if (form.querySelector("[aria-busy]") || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  button.setAttribute("aria-busy", "true");
  await submitInvoice(form, button).catch(() => showInvoiceError(form.dataset.failure));
  button.removeAttribute("aria-busy");
}
window.addEventListener("submit", interceptInvoiceForm, { capture: true });

document.addEventListener("change", ({ target }) => {
  if (target.form?.id !== "invoice-form") return;
  changedControls.add(target);
  removeOutdatedResult(target);
});
