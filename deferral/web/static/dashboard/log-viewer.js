// A task's log. It opens at the end, follows new lines, and loads earlier lines on request.

import { renderCard } from "./components.js";
import { h } from "./dom.js";
import { formatSentence, formatTime } from "./format.js";

const PAGE_SIZE = 500;
const MAX_LINES_WHILE_FOLLOWING = 2000;
const FOLLOW_THRESHOLD_PIXELS = 24;
// biome-ignore lint/suspicious/noControlCharactersInRegex: an ANSI color code begins with ESC
const ANSI_COLOR_PATTERN = /\x1b\[[\d;]*m/g;

const getLogElement = () => document.querySelector(".log");

export class LogViewer {
  #app;
  #path;
  // The lines are consecutive. It is replaced on each change, so a response for an older one is discarded.
  #buffer = { tryNumber: null, lines: [], hasEarlierLines: false, isLoaded: false };
  #isFollowing = true;
  #error = null;
  #cache = null;

  constructor(app, path) {
    this.#app = app;
    this.#path = path;
  }

  async loadNewLines() {
    const buffer = this.#buffer;
    // While following, read from the end, so that a burst of lines is skipped instead of replayed.
    const isFromEnd = this.#isFollowing;
    const page = await this.#fetchLines({ after: buffer.lines.at(-1)?.id, newest_first: isFromEnd });
    if (buffer !== this.#buffer || (buffer.isLoaded && page.lines.length === 0)) return;
    const hasGap = isFromEnd && page.next !== null;
    const allLines = [...(hasGap ? [] : buffer.lines), ...(isFromEnd ? page.lines.toReversed() : page.lines)];
    const lines = this.#isFollowing ? allLines.slice(-MAX_LINES_WHILE_FOLLOWING) : allLines;
    const hasEarlierLines = buffer.hasEarlierLines || hasGap || lines.length < allLines.length;
    this.#buffer = { ...buffer, lines, hasEarlierLines, isLoaded: true };
  }

  scrollToEndIfFollowing() {
    const element = getLogElement();
    if (this.#isFollowing) element?.scrollTo(0, element.scrollHeight);
  }

  render(tryCount) {
    const { tryNumber, isLoaded, lines } = this.#buffer;
    // The page renders several times per second, and the log may have thousands of lines.
    if (this.#cache?.buffer !== this.#buffer || this.#cache.tryCount !== tryCount) {
      this.#cache = {
        buffer: this.#buffer,
        tryCount,
        picker: this.#renderTryPicker(tryCount),
        lines: this.#renderLines(tryCount),
      };
    }
    const textLink = h(
      "a",
      { href: `${this.#path}.txt${tryNumber ? `?try_number=${tryNumber}` : ""}` },
      "Plain text",
    );
    return renderCard(
      "Log",
      h("span.log-controls", null, this.#cache.picker, lines.length > 0 && textLink),
      this.#error && h("p.padded.critical", { role: "alert" }, formatSentence(this.#error)),
      lines.length > 0
        ? this.#cache.lines
        : h("p.padded.muted", null, isLoaded ? "Nothing has been logged." : "Loading…"),
    );
  }

  #fetchLines(query) {
    return this.#app.fetchJson(this.#path, {
      ...query,
      try_number: this.#buffer.tryNumber,
      limit: PAGE_SIZE,
    });
  }

  async #runWithErrorDisplay(action) {
    this.#error = null;
    await action().catch((error) => {
      this.#error = error.message;
    });
  }

  async #selectTry(tryNumber) {
    this.#buffer = { tryNumber, lines: [], hasEarlierLines: false, isLoaded: false };
    this.#isFollowing = true;
    await this.loadNewLines();
    this.#app.render();
    this.scrollToEndIfFollowing();
  }

  async #loadEarlierLines() {
    this.#isFollowing = false;
    const { tryNumber, lines } = this.#buffer;
    const page = await this.#fetchLines({ before: lines[0].id, newest_first: true });
    const buffer = this.#buffer;
    if (buffer.tryNumber !== tryNumber || buffer.lines[0] !== lines[0]) return;
    this.#buffer = {
      ...buffer,
      lines: [...page.lines.toReversed(), ...buffer.lines],
      hasEarlierLines: page.next !== null,
    };
    const element = getLogElement();
    if (!element) return;
    const distanceFromEnd = element.scrollHeight - element.scrollTop;
    this.#app.render();
    element.scrollTop = element.scrollHeight - distanceFromEnd;
  }

  #renderTryPicker(tryCount) {
    const onchange = ({ target }) =>
      this.#runWithErrorDisplay(() => this.#selectTry(target.selectedIndex || null));
    const options = Array.from({ length: tryCount + 1 }, (_, index) =>
      h("option", null, index ? `Try ${index}` : "All tries"),
    );
    return tryCount > 1 && h("select", { "aria-label": "Try", onchange }, options);
  }

  #renderLines(tryCount) {
    const { lines, hasEarlierLines } = this.#buffer;
    const entries = lines.map(({ id, at, text, try_number }, index) => [
      tryCount > 1 &&
        try_number !== lines[index - 1]?.try_number &&
        h("div.divider", { key: id }, `Try ${try_number}`),
      h(
        "div.entry",
        { key: id },
        h("time", { title: at }, formatTime(at)),
        h("span", null, text.replace(ANSI_COLOR_PATTERN, "")),
      ),
    ]);
    const onscroll = ({ target }) => {
      this.#isFollowing =
        target.scrollHeight - target.scrollTop - target.clientHeight < FOLLOW_THRESHOLD_PIXELS;
    };
    const onclick = () => this.#runWithErrorDisplay(() => this.#loadEarlierLines());
    return h(
      "div.log",
      { role: "log", "aria-label": "Log lines", tabindex: 0, onscroll },
      hasEarlierLines && h("button", { onclick }, "Load earlier"),
      entries,
    );
  }
}
