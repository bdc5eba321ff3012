// Outlines the links and texts that a bug is about, and says how far down the page a picture of them should start.
(/** @param {string[]} faults */ (faults) => {
  /** @type {Element[]} */
  const found = [...document.querySelectorAll("[href], [src]")].filter((element) =>
    ["href", "src"].some((name) => {
      const address = element.getAttribute(name);
      return address !== null && URL.canParse(address, document.baseURI) && faults.includes(new URL(address, document.baseURI).href);
    }),
  );
  const texts = document.createTreeWalker(document.documentElement, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const { parentElement, textContent } = texts.currentNode;
    if (parentElement && faults.some((fault) => fault && textContent?.includes(fault))) found.push(parentElement);
  }
  const shown = found.filter((element) => element.getBoundingClientRect().height > 0);
  for (const element of shown) {
    element.setAttribute("style", `${element.getAttribute("style") ?? ""}; outline: 3px solid #e5484d; outline-offset: 3px`);
  }
  return shown.length ? Math.max(0, shown[0].getBoundingClientRect().top + scrollY - 300) : 0;
});
