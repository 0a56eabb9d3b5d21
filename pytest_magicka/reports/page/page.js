// Draws the charts in the page's colours. Nothing else on the page needs a script.
"use strict";

const CONFIG = { displayModeBar: false, responsive: true, typesetMath: false, showTips: false };
const sources = new Map(); // of the charts drawn so far

function createTheme() {
  const style = getComputedStyle(document.body);
  const getColour = (name) => style.getPropertyValue(name).trim();
  const font = { family: style.fontFamily, size: 12, color: getColour("--text") };
  const axis = { automargin: true, fixedrange: true, zeroline: false, ticks: "", gridcolor: getColour("--rule") };
  return {
    data: { heatmap: [{ textfont: font }] },
    layout: {
      font,
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      margin: { l: 8, r: 8, t: 8, b: 8 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      hoverlabel: { font, bgcolor: getColour("--card"), bordercolor: getColour("--rule") },
      xaxis: axis,
      yaxis: { ...axis, ticklabelstandoff: 6 },
    },
  };
}

async function drawChart(chart) {
  if (!sources.has(chart)) sources.set(chart, chart.firstElementChild.textContent);
  try {
    const source = JSON.parse(sources.get(chart));
    const isGraph = chart.classList.contains("graph");
    const { data, layout } = isGraph ? createTriggerGraph(source, chart.clientWidth) : source;
    chart.style.height = `${layout.height}px`;
    await Plotly.newPlot(chart, data, { ...layout, template: createTheme() }, CONFIG);
    chart.classList.add("drawn");
  } catch (error) {
    chart.textContent = `This chart could not be drawn: ${error}`;
    console.error(error);
  }
}

// A chart inside a closed <details> is drawn only when that is opened.
function drawVisibleCharts(root) {
  for (const chart of root.querySelectorAll(".chart")) {
    if (!sources.has(chart) && !chart.closest("details:not([open])")) drawChart(chart);
  }
}

drawVisibleCharts(document);
document.addEventListener("toggle", (event) => drawVisibleCharts(event.target), true);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const chart of sources.keys()) drawChart(chart);
});

const filter = document.getElementById("filter");
if (filter) {
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const query = filter.value.toLowerCase();
    for (const row of document.querySelectorAll(".loadout")) {
      row.hidden = !row.firstElementChild.textContent.toLowerCase().includes(query);
    }
  });
}
