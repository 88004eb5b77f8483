// What curves and timelines share: a uPlot chart that is as wide as its place.

const AXIS = {
  stroke: '#5a6676',
  grid: { stroke: '#e9edf2', width: 1 },
  ticks: { show: false },
  font: '12px system-ui, sans-serif',
};
const WHOLE_TICKS = Array.from({ length: 12 }, (_, n) => [1, 2, 5].map((k) => k * 10 ** n)).flat();

function fittedPlot(place, options, data) {
  const plot = new uPlot({ width: place.clientWidth, ...options }, data, place);
  const observer = new ResizeObserver(() => {
    const width = place.clientWidth;
    if (width && width !== plot.width) plot.setSize({ width, height: plot.height });
  });
  observer.observe(place);
  (plot.hooks.destroy ??= []).push(() => observer.disconnect());
  return plot;
}
