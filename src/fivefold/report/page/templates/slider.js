"use strict";
// Every count is in the page already; this looks them up and prices them. Figures are worded as in language.py.
for (const form of document.querySelectorAll("form.slider")) {
  const range = form.querySelector("input[type=range]");
  const steps = JSON.parse(form.dataset.steps);
  const parts = form.querySelectorAll(".stack i");
  const outcomes = [...form.querySelectorAll(".outcome")].map((tile) => ({
    counts: JSON.parse(tile.dataset.counts),
    output: tile.querySelector("output"),
    price: tile.querySelector("input"),
  }));
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const price = (input) => (input && input.valueAsNumber > 0 ? input.valueAsNumber : 0);
  const costAt = (step) => sum(outcomes.map((one) => one.counts[step] * price(one.price)));
  const amount = (value) =>
    value.toLocaleString("en", value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
  const percent = (share) => {
    if (share === 0 || share === 1) return `${100 * share}%`;
    return share < 0.0005 ? "<0.1%" : share >= 0.9995 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
  };

  const show = () => {
    const step = range.valueAsNumber;
    const counts = outcomes.map((one) => one.counts[step]);
    form.querySelector(".step").textContent = steps[step];
    range.setAttribute("aria-valuetext", steps[step]);
    outcomes.forEach((one, at) => {
      one.output.textContent = amount(counts[at]);
      parts[at].style.width = `${(100 * counts[at]) / sum(counts)}%`;
    });
    form.querySelector(".cost").textContent = amount(costAt(step));
    for (const ratio of form.querySelectorAll("[data-above]")) {
      const total = (side) => sum(JSON.parse(ratio.dataset[side]).map((at) => counts[at]));
      ratio.textContent = total("below") ? percent(total("above") / total("below")) : "–";
    }
  };

  form.addEventListener("input", show);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", () => setTimeout(show));
  form.querySelector(".cheapest")?.addEventListener("click", () => {
    const costs = steps.map((_, step) => costAt(step));
    range.value = costs.indexOf(Math.min(...costs));
    show();
  });
}
