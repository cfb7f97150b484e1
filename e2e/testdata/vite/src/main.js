document.querySelector("h1").textContent = "first";

if (import.meta.hot) import.meta.hot.accept();
