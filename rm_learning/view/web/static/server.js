// The line to the server. Nothing that was asked while it was down is ever sent later.

const SILENCE = 1200;
const RETRY = 1000;

class Server {
  constructor(onView, onLost) {
    this.onView = onView;
    this.onLost = onLost;
    this.connect();
  }

  connect() {
    const stream = new WebSocket(`ws://${location.host}/stream${location.search}`);
    stream.onmessage = ({ data }) => {
      clearTimeout(this.watchdog);
      this.watchdog = setTimeout(this.onLost, SILENCE);
      this.onView(JSON.parse(data));
    };
    stream.onclose = () => {
      this.onLost();
      setTimeout(() => this.connect(), RETRY);
    };
  }

  async document() {
    return (await fetch(`/document${location.search}`)).json();
  }

  /** Gives whether it was `done`, and a `text` for the reader. */
  async ask(path, request) {
    try {
      const body = JSON.stringify(request);
      return await (await fetch(`/${path}${location.search}`, { method: 'POST', body })).json();
    } catch {
      return { done: false, text: 'the server did not answer' };
    }
  }
}
