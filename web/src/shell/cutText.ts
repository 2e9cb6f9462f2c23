/** Gives any text that ends in an ellipsis its whole as a tooltip, unless it has one of its own. */
export function titleCutText(): void {
  addEventListener("mouseover", ({ target }) => {
    for (let element = target instanceof HTMLElement ? target : null; element; element = element.parentElement) {
      if (element.title !== "") return;
      if (getComputedStyle(element).textOverflow !== "ellipsis" || element.scrollWidth <= element.clientWidth) continue;
      const cut = element;
      cut.title = cut.textContent;
      // The text may have changed by the next time.
      cut.addEventListener("mouseleave", () => cut.removeAttribute("title"), { once: true });
      return;
    }
  });
}
