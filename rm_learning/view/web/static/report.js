// A report: its document is in the file.

const page = new Page();
const report = JSON.parse(byId('document').textContent);
page.chosen = report.episodes.at(0)?.name;
page.show(report);
