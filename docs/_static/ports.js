// Show the script for the chosen layer and frameworks, and keep the choice in the address.
const ports = document.querySelector("form.ports");

function showPort() {
  const { from, to } = ports.elements;
  for (const option of to.options) option.disabled = option.value === from.value;
  if (to.value === from.value) to.value = to.querySelector(":enabled").value;
  const choice = [...ports.elements].map((menu) => menu.value).join(" ");
  const { lines, scripts } = JSON.parse(document.getElementById("port-scripts").text);
  document.querySelector("#port pre").innerHTML = scripts[choice].map((n) => lines[n]).join("");
}

if (ports) {
  const asked = new URLSearchParams(location.search);
  for (const option of ports.querySelectorAll("option")) {
    if (asked.get(option.parentNode.name) === option.value) option.selected = true;
  }
  showPort();
  ports.addEventListener("change", () => {
    showPort();
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(ports))}`);
  });
}
