// Text that leaves the page or its card, or lies over other text.
() => {
  const walker = document.createTreeWalker(document.querySelector("body"), NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  const faults = [];
  const lines = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    const text = node.data.trim();
    const card = node.parentElement.closest("td, th, .tile, .panel, figure, body").getBoundingClientRect();
    range.selectNodeContents(node);
    for (const box of text ? range.getClientRects() : []) {
      const hanging = node.parentElement.closest("pre") ? 8 : 1; // a space may hang at the end of a line
      if (box.left < card.left - 1 || box.right > card.right + hanging) faults.push(`cut off: ${text}`);
      // Glyphs do not fill the height of their box.
      const slack = box.height / 8;
      lines.push({ node, text, left: box.left, right: box.right, top: box.top + slack, bottom: box.bottom - slack });
    }
  }
  lines.sort((one, other) => one.top - other.top);
  lines.forEach((one, at) => {
    for (const other of lines.slice(at + 1)) {
      if (other.top >= one.bottom) break;
      const shared = Math.min(one.right, other.right) - Math.max(one.left, other.left);
      if (other.node !== one.node && shared > 0.5) faults.push(`overlap: ${one.text} | ${other.text}`);
    }
  });
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  return faults;
}
