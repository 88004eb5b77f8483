// Learning curves: one chart for each measure of a run, or for each world of a sweep.

const LINE_COLOURS = [
  '#1f5fb0', '#d55e00', '#009e73', '#b8509a', '#a87b00', '#3aa0d8', '#7b4fb5', '#555555',
];

class Curves {
  constructor() {
    this.plots = [];
    this.pager = new Pager('chart-pages', 9, () => this.draw());
    byId('measures').onchange = byId('log').onchange = () => this.draw();
  }

  show(charts) {
    if (JSON.stringify(charts) === JSON.stringify(this.charts)) return;
    this.charts = charts;
    const measures = [...new Set(charts.filter((c) => c.world).map((c) => c.measure))];
    const chosen = measures.includes(byId('measures').value) ? byId('measures').value : measures[0];
    setOptions('measures', measures.map((measure) => [measure, measure]), chosen);
    byId('measures').hidden = !measures.length;
    byId('log-scale').hidden = !charts.some((chart) => chart.along === 'step');
    this.names = [...new Set(charts.flatMap((c) => (c.world ? c.lines.map((l) => l.name) : [])))];
    this.draw();
  }

  draw() {
    const place = byId('charts');
    const wanted = this.charts.filter((c) => !c.world || c.measure === byId('measures').value);
    const shown = this.pager.slice(wanted);
    const figures = shown.map((chart) => make('figure', {}, make('h3', {}, chart.world || chart.measure)));
    place.style.minHeight = `${place.clientHeight}px`; // Else the page would scroll as they go.
    this.plots.forEach((plot) => plot.destroy());
    place.replaceChildren(...figures);
    if (!shown.length) place.append(make('p', { class: 'empty' }, 'There is too little for a curve.'));
    this.plots = shown.map((chart, at) => this.plot(figures[at], chart));
    place.style.minHeight = '';
  }

  plot(figure, chart) {
    const data = [chart.x];
    const series = [{ label: chart.along }];
    const bands = [];
    for (const { name, y, band } of chart.lines) {
      const stroke = LINE_COLOURS[Math.max(0, this.names.indexOf(name)) % LINE_COLOURS.length];
      data.push(y, ...band);
      series.push({ label: name, stroke, width: 2, points: { show: chart.x.length < 30 } });
      series.push(...band.map(() => ({ class: 'band', width: 0, points: { show: false } })));
      if (band.length) bands.push({ series: [data.length - 1, data.length - 2], fill: `${stroke}28` });
    }
    const log = byId('log').checked && chart.along === 'step' && chart.x[0] > 0;
    const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 4 });
    const values = (_, ticks) => ticks.map((tick) => (tick === null ? '' : short.format(tick)));
    const range = (_, low, high) => uPlot.rangeNum(Math.min(low, 0), high || 1, 0.05, true);
    const plot = fittedPlot(figure, {
      height: 190,
      scales: { x: { time: false, distr: log ? 3 : 1 }, y: { range } },
      axes: [{ ...AXIS, values, size: 26, incrs: log ? undefined : WHOLE_TICKS }, { ...AXIS, values }],
      series,
      bands,
    }, data);
    const banded = bands.length ? 'Medians over seeds, with the middle half shaded. ' : '';
    figure.append(make('p', { class: 'quiet' }, banded + chart.note));
    return plot;
  }
}
