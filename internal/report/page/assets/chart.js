const svgNamespace = "http://www.w3.org/2000/svg";

// A figure's marks and the rows of its table are in the same order, so the text of an event is in the page only once.
const marksOf = (figure) => [...figure.querySelector(".marks").children];
const rowsOf = (figure) => [...figure.querySelectorAll(".events tbody tr")];

function readOut(figure, index) {
  const row = rowsOf(figure)[index];
  if (!row || figure.dataset.current === String(index)) return;
  figure.dataset.current = index;

  const chart = figure.querySelector(".chart");
  const mark = marksOf(figure)[index];
  const cursor = chart.querySelector(".cursor") ?? chart.appendChild(document.createElementNS(svgNamespace, "circle"));
  cursor.setAttribute("class", "cursor");
  cursor.setAttribute("r", 8);
  cursor.setAttribute("cx", mark.getAttribute("x"));
  cursor.setAttribute("cy", mark.getAttribute("y"));

  const [seconds, lane, subject, boot, text] = [...row.cells].map((cell) => cell.textContent);
  const output = figure.querySelector("output");
  output.className = "reading";
  output.value = [`${seconds}s`, subject, boot && `boot ${boot}`, lane, text].filter(Boolean).join(" · ");
}

document.addEventListener("pointermove", (event) => {
  const chart = event.target.closest?.(".chart");
  if (!chart) return;
  const figure = chart.closest("figure");
  const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
  const distances = marksOf(figure).map((mark) => Math.hypot(mark.x.baseVal.value - pointer.x, 2 * (mark.y.baseVal.value - pointer.y)));
  const nearest = Math.min(...distances);
  if (nearest < 30) readOut(figure, distances.indexOf(nearest));
});

document.addEventListener("keydown", (event) => {
  if (!event.target.matches?.(".viewport") || event.altKey || event.ctrlKey || event.metaKey) return;
  const figure = event.target.closest("figure");
  const rows = rowsOf(figure);
  // The first key press lands on the offending moment, if there is one.
  const first = Math.max(rows.findIndex((row) => row.matches(".offending")), 0);
  const moved = (by) => (figure.dataset.current === undefined ? first : Number(figure.dataset.current) + by);
  const index = { ArrowLeft: moved(-1), ArrowRight: moved(1), Home: 0, End: rows.length - 1 }[event.key];
  if (index === undefined || rows.length === 0) return;
  event.preventDefault();
  readOut(figure, index);
  figure.querySelector(".cursor").scrollIntoView({ block: "nearest", inline: "nearest" });
});

// standalone gives the picture its own copy of the symbols and styles.
function standalone(chart) {
  const copy = chart.cloneNode(true);
  const style = document.createElementNS(svgNamespace, "style");
  style.textContent = document.querySelector("style#chart-style").textContent;
  copy.querySelector(".cursor")?.remove();
  copy.prepend(style, document.querySelector("defs#symbols").cloneNode(true));
  copy.setAttribute("width", chart.viewBox.baseVal.width);
  copy.setAttribute("height", chart.viewBox.baseVal.height);
  return new XMLSerializer().serializeToString(copy);
}

document.addEventListener("click", (event) => {
  if (!event.target.matches("[data-save]")) return;
  const picture = standalone(event.target.closest("figure").querySelector(".chart"));
  const link = document.createElement("a");
  link.href = "data:image/svg+xml;charset=utf-8," + encodeURIComponent(picture);
  link.download = event.target.closest(".behaviour").id.replace(/[^\w-]+/g, "-") + ".svg";
  link.click();
});
