// A link to an example opens it.
function openTarget() {
  document.querySelector("details:target")?.setAttribute("open", "");
}
addEventListener("load", openTarget);
addEventListener("hashchange", openTarget);
