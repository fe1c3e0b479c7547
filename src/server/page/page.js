document.getElementById("status").textContent = (await (await fetch("health")).json()).status;
