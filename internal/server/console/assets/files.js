// Handles the page of an uploaded file. It is not deferred, so that it is active before any button is shown.

// A quote that was computed for other options must not be confirmed. The reference and the purpose do not affect it.
function handleOptionChange({ target, detail }) {
  if (!target.closest("#reading-options")) return;
  document.getElementById("start")?.setAttribute("disabled", "");
  document.getElementById("outdated")?.removeAttribute("hidden");

  // The column lists describe the previous sheet. An event with a detail only restores a value, and is not the user's.
  if (target.name === "sheet" && !detail) target.form.requestSubmit(document.getElementById("reread"));
}

// The second click of a double click can land on the page to which the first has led.
function ignoreRepeatedClick(event) {
  if (event.detail > 1 && event.target.closest("#options button, #download")) event.preventDefault();
}

document.addEventListener("change", handleOptionChange);
document.addEventListener("click", ignoreRepeatedClick);
